"""A terminal dashboard for inference accelerators. Every module here is internal."""

__version__ = "0.1.0"
