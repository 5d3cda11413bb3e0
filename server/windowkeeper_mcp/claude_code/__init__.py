"""The Claude Code plugin: a mod, classic hooks for where mods are off, and what they call."""
