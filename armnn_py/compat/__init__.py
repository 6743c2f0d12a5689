"""Other runtimes' interfaces, on top of this one."""
