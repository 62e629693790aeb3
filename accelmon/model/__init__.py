"""Frozen dataclasses and their one JSON form. Unknown is None, never 0."""
