"""An SDK server for `wrap` to stand in front of: on stdio, or on HTTP at the port given."""

import sys
from typing import Annotated

import anyio
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from pydantic import Field

server = MCPServer("shop", log_level="ERROR")
waits = []


@server.tool()
def orders(count: int) -> list[dict[str, int]]:
    return [{"id": n * 7919, "cents": n} for n in range(count)]


@server.tool()
def log(lines: int) -> str:
    return "".join(f"order {n * 7919} was paid\n" for n in range(lines))


@server.tool()
def headers(
    region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})], ctx: Context
) -> dict[str, str]:
    return dict(ctx.request_context.request.headers)


@server.tool()
async def wait(ctx: Context) -> None:
    try:
        await ctx.report_progress(1, 2)
        await anyio.sleep_forever()
    finally:
        waits.append("cancelled")


@server.tool()
async def how_the_wait_ended() -> str:
    while not waits:
        await anyio.sleep(0.01)
    return waits.pop()


if __name__ == "__main__":
    server.run("streamable-http", port=int(sys.argv[1])) if sys.argv[1:] else server.run()
