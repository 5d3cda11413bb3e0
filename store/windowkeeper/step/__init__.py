"""What a step does: taking messages in, storing them, and compacting the window."""
