"""What may be run: engines, targets and options."""
