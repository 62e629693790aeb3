"""Pure functions from numbers to lines of text."""
