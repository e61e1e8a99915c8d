"""Every method as plain data: its name, defaults, search space, what it accepts and its citation."""
