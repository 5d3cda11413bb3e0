"""Planning a window. Pure: no I/O and no clock."""
