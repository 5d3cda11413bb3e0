"""A wrapper around another MCP server. It loads the library only once a result is bulky."""
