"""The doors: the MCP server, the command line and the hosts. Each is a skin on the library."""
