"""Runs: their folders, their supervisors, and how to start and stop them."""
