"""The detached process that owns one run. Start reading at `loop`."""
