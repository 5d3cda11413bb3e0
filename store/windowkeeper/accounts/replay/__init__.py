"""Replaying a recorded session call by call, to see what a window manager would cost and lose."""
