"""`windowkeeper serve`."""

from __future__ import annotations

import threading
from functools import partial
from typing import TYPE_CHECKING

import click

from windowkeeper import StoreError
from windowkeeper_mcp.cli.tenant_option import tenant_option
from windowkeeper_mcp.listening import LOOPBACK, allow_host_option, in_url, listen, parse_address
from windowkeeper_mcp.tenants import Tenants

if TYPE_CHECKING:
    from windowkeeper import WindowKeeper


@click.command()
@click.option(
    "--tools",
    type=click.Choice(["all", "agent"]),
    default="all",
    help="`agent` leaves out what only an agent loop needs.",
)
@click.option(
    "--conversation",
    metavar="ID",
    help="With --tools agent: show the model only the conversation with exactly this id.",
)
@click.option(
    "--http",
    "address",
    metavar="[HOST:]PORT",
    callback=parse_address,
    help="Serve streamable HTTP at /mcp. HOST is 127.0.0.1 unless given.",
)
@allow_host_option
@tenant_option
def serve(
    tools: str,
    conversation: str | None,
    address: tuple[str, int] | None,
    allow_host: tuple[str, ...],
    tenant: str | None,
) -> None:
    """Run the MCP server, on stdio unless --http is given.

    HTTP wants a bearer token. One from `tenant add` opens that tenant's store. The one in
    WINDOWKEEPER_TOKEN, or else the one that the server makes in the home, opens the home's own.
    """
    agent = tools == "agent"
    if allow_host and not address:
        raise click.UsageError("--allow-host needs --http")
    if conversation is not None and not agent:
        raise click.UsageError("--conversation needs --tools agent")
    if tenant is not None and address:
        raise click.UsageError("--tenant is for stdio: with --http, each token names its tenant")
    import anyio

    from windowkeeper import WindowKeeper
    from windowkeeper_mcp.serve.callers import Callers
    from windowkeeper_mcp.serve.server import build_server
    from windowkeeper_mcp.serve.stdio import serve_stdio

    keeper = (
        WindowKeeper(expires=False) if tenant is None else Tenants().keeper(tenant, expires=False)
    )
    if conversation is not None:
        keeper.find_conversation(conversation)  # refuses a bad id; a good one may be stored later
    threading.Thread(target=_expire, args=[keeper]).start()
    if not address:
        callers = Callers(keeper, reads_sessions=tenant is None)
        anyio.run(serve_stdio, build_server(lambda _: callers, agent, conversation))
        return

    from windowkeeper import count_tokens
    from windowkeeper_mcp.guard import Guard, find_token
    from windowkeeper_mcp.serve.http import callers_by_token, serve_http

    token, source = find_token(keeper)
    host, listener = address[0], listen(*address)
    url = f"http://{in_url(host)}:{listener.getsockname()[1]}/mcp"
    click.echo(f"Serving {url} with the bearer token in {source}, or a tenant's", err=True)
    if host not in LOOPBACK:
        click.echo("This traffic is not encrypted: put a TLS proxy in front of it.", err=True)
    guard = Guard(keeper, token, [host, *allow_host])
    guard.look_after_tenants()
    count_tokens("The first count loads the tables, which no request should wait for.")
    serve_http(build_server(partial(callers_by_token, guard), agent, conversation), listener, guard)


def _expire(keeper: WindowKeeper) -> None:
    """In a thread, so that a host's first request does not wait for it."""
    try:
        keeper.expire()
    except StoreError as error:
        click.echo(f"expire_days: {error}", err=True)
