"""What a tool call does, known by general signs and never by a list of tools. Pure."""
