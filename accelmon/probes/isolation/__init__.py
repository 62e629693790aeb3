"""Child processes and threads with deadlines, so that a driver can hang or crash alone."""
