"""Registering windowkeeper in the hosts that keep their MCP servers in a file."""
