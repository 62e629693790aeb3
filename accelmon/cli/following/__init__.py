"""Staying with a run or a sweep until it ends."""
