"""`windowkeeper serve`."""

from __future__ import annotations

import click


@click.command()
@click.option(
    "--tools",
    type=click.Choice(["all", "agent"]),
    default="all",
    help="`agent` leaves out what only an agent loop needs.",
)
def serve(tools: str) -> None:
    """Run the MCP server on stdio."""
    import anyio

    from windowkeeper import WindowKeeper
    from windowkeeper_mcp.serve.server import build_server
    from windowkeeper_mcp.serve.stdio import serve_stdio

    anyio.run(serve_stdio, build_server(WindowKeeper(), agent=tools == "agent"))
