"""`windowkeeper serve`."""

from __future__ import annotations

import re
import threading
from typing import TYPE_CHECKING

import click

from windowkeeper import StoreError

if TYPE_CHECKING:
    from windowkeeper import WindowKeeper


def _address(_: click.Context, __: click.Parameter, given: str | None) -> tuple[str, int] | None:
    if given is None:
        return None
    match = re.fullmatch(r"(?:([\w.-]+):|\[([\w:.%]+)\]:)?(\d{1,5})", given, re.ASCII)
    if not match or int(match[3]) > 65535:
        raise click.BadParameter(f"{given!r}; allowed: such as 8080, 0.0.0.0:8080 or [::1]:8080")
    return match[1] or match[2] or "127.0.0.1", int(match[3])


@click.command()
@click.option(
    "--tools",
    type=click.Choice(["all", "agent"]),
    default="all",
    help="`agent` leaves out what only an agent loop needs.",
)
@click.option(
    "--http",
    "address",
    metavar="[HOST:]PORT",
    callback=_address,
    help="Serve streamable HTTP at /mcp. HOST is 127.0.0.1 unless given.",
)
@click.option(
    "--allow-host",
    multiple=True,
    metavar="NAME",
    help="Another name by which HTTP clients reach this server.",
)
def serve(tools: str, address: tuple[str, int] | None, allow_host: tuple[str, ...]) -> None:
    """Run the MCP server, on stdio unless --http is given.

    HTTP wants the bearer token in WINDOWKEEPER_TOKEN, or else the one that it makes in the home.
    """
    if allow_host and not address:
        raise click.UsageError("--allow-host needs --http")
    import anyio

    from windowkeeper import WindowKeeper
    from windowkeeper_mcp.serve.server import build_server
    from windowkeeper_mcp.serve.stdio import serve_stdio

    keeper = WindowKeeper(expires=False)
    threading.Thread(target=_expire, args=[keeper]).start()
    server = build_server(keeper, agent=tools == "agent")
    if not address:
        anyio.run(serve_stdio, server)
        return

    from windowkeeper_mcp.serve import http

    keeper.list_conversations(limit=1)  # makes the home, private, before the token goes into it
    token, source = http.find_token(keeper.home)
    host, listener = address[0], http.listen(*address)
    url = f"http://{http.in_url(host)}:{listener.getsockname()[1]}/mcp"
    click.echo(f"Serving {url} with the bearer token in {source}", err=True)
    if host not in http.LOOPBACK:
        click.echo("This traffic is not encrypted: put a TLS proxy in front of it.", err=True)
    http.serve_http(server, listener, token, [host, *allow_host])


def _expire(keeper: WindowKeeper) -> None:
    """Erasing rewrites the database, which a host's first request should not wait for."""
    try:
        keeper.expire()
    except StoreError as error:
        click.echo(f"expire_days: {error}", err=True)
