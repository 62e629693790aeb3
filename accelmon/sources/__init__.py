"""Where snapshots come from and where actions go."""
