"""What the kernel tells of the host, its processes and its buses."""
