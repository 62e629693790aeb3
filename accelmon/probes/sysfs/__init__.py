"""GPUs and NPUs whose drivers give their readings in files."""
