"""Reading shell commands. Nothing here runs one."""
