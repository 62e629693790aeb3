"""Findings from snapshots."""
