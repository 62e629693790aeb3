"""Findings from a machine's set-up, and from a program's file."""
