"""Getting back what was said: reading, searching, listing and resuming."""
