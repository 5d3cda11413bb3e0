"""`windowkeeper proxy`."""

from __future__ import annotations

from typing import Any

import click

from windowkeeper_mcp.cli.policy_options import policy_options


@click.command()
@click.option("--upstream", required=True, metavar="URL", help="Such as https://api.openai.com.")
@click.option("--listen", "port", required=True, type=int, metavar="PORT")
@policy_options
def proxy(upstream: str, port: int, **options: Any) -> None:
    """Forward requests to a provider, and manage the window of each model call."""
    from windowkeeper import WindowKeeper
    from windowkeeper_mcp.proxy.forward import Forwarder, under
    from windowkeeper_mcp.proxy.server import LOCK_SECONDS, server_of
    from windowkeeper_mcp.serve.http import listen

    relay = WindowKeeper(lock_timeout_seconds=LOCK_SECONDS).relay(options, "proxy")
    app, listener = Forwarder(under(upstream), relay.asend), listen("127.0.0.1", port)
    click.echo(f"Listening on http://127.0.0.1:{listener.getsockname()[1]}", err=True)
    server_of(app).run([listener])
