"""`windowkeeper proxy`."""

from __future__ import annotations

import gc
import logging
import sys
from typing import Any

import click

from windowkeeper_mcp.cli.policy_options import policy_options
from windowkeeper_mcp.listening import LOOPBACK, allow_host_option, in_url, listen, parse_address

SWITCH_SECONDS = 0.0005  # Python's default would let one cut delay each chunk of others' streams
OBJECTS_PER_COLLECTION = 20_000  # by default it would go through the cached windows far too often


@click.command()
@click.option(
    "--upstream",
    required=True,
    metavar="URL",
    help="Each request's path is added to it. Such as https://api.openai.com.",
)
@click.option(
    "--listen",
    "address",
    required=True,
    metavar="[HOST:]PORT",
    callback=parse_address,
    help="HOST is 127.0.0.1 unless given.",
)
@allow_host_option
@click.option("--require-token", is_flag=True, help="On loopback too, such as behind nginx.")
@policy_options
def proxy(
    upstream: str,
    address: tuple[str, int],
    allow_host: tuple[str, ...],
    require_token: bool,
    **options: Any,
) -> None:
    """Forward requests to a provider, and manage the window of each model call.

    Beyond loopback it wants a token in X-Windowkeeper-Token: a tenant's, or the one in
    WINDOWKEEPER_TOKEN, or else the one that it makes in the home.
    """
    from windowkeeper import StoreError, WindowKeeper, count_tokens
    from windowkeeper_mcp.guard import Guard, find_token
    from windowkeeper_mcp.proxy.forward import Forwarder, log, under
    from windowkeeper_mcp.proxy.gate import Gate
    from windowkeeper_mcp.proxy.server import LOCK_SECONDS, server_of

    route, host = under(upstream), address[0]
    keeper = WindowKeeper(lock_timeout_seconds=LOCK_SECONDS)
    keeper.policy(None, options, "proxy")
    require_token = require_token or host not in LOOPBACK
    try:
        token, source = find_token(keeper)
    except StoreError as error:  # requests can still go on, unmanaged
        if require_token:
            raise
        token, source = None, ""
        click.echo(error, err=True)
    guard = Guard(keeper, token, [host, *allow_host], lock_timeout_seconds=LOCK_SECONDS)
    app = Forwarder(route, Gate(keeper, guard, options, "proxy", require_token))
    listener = listen(*address)
    wants = f" for requests with the token in {source}, or a tenant's" if require_token else ""
    click.echo(f"Listening on http://{in_url(host)}:{listener.getsockname()[1]}{wants}", err=True)
    if host not in LOOPBACK:
        click.echo("This traffic is not encrypted: put a TLS proxy in front of it.", err=True)
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    sys.setswitchinterval(SWITCH_SECONDS)
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    count_tokens("The first count loads the tables, which no request should wait for.")
    guard.look_after_tenants()
    server_of(app).run([listener])
