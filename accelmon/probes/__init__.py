"""One prober per kind of hardware. Driver calls happen only in `children`."""
