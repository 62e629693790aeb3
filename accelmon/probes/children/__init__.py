"""Programs that load a driver, each in a process that may crash or hang without harm."""
