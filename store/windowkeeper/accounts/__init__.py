"""What managing a window costs and saves."""
