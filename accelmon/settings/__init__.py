"""What the user can set, and where files live."""
