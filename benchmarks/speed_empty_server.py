"""The floor for a step over stdio: an SDK server that moves the same bytes and does no work."""

from mcp.server import MCPServer

server = MCPServer("empty")
tool = server.tool(structured_output=False)
replies = []


@tool
async def prepare(texts: list[str]) -> str:
    replies[:] = texts
    return ""


@tool
async def append_messages(conversation: str, messages: list) -> str:
    return replies[0]


@tool
async def compact_window(conversation: str, budget_tokens: int) -> str:
    return replies[1]


@tool
async def get_window(conversation: str) -> str:
    return replies[2]


if __name__ == "__main__":
    server.run()
