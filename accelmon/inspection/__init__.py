"""A whole machine: its probes and the rules about them, put together."""
