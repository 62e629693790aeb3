"""Bringing back a Myriad stick."""
