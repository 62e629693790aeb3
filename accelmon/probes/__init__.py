"""One prober per kind of hardware. Drivers are called only in child processes."""
