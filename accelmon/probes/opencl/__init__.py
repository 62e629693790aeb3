"""OpenCL drivers and their devices."""
