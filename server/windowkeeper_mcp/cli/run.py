"""`windowkeeper run`."""

from __future__ import annotations

import os
import shutil
import sys
from typing import Any, NoReturn

import click

from windowkeeper_mcp.cli.policy_options import policy_options

NOT_FOUND, CANNOT_START = 127, 126  # as in a shell
USE_THE_PLUGIN = (
    "Claude Code has a plugin instead: run `windowkeeper install claude-code` once, then `claude` "
    "as usual. Behind a proxy it would lose its tool search and its 1M-token window."
)


@click.command(context_settings={"allow_interspersed_args": False})
@policy_options
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
def run(command: tuple[str, ...], **options: Any) -> None:
    """Run a program behind a proxy of its own, which manages the window of each model call.

    It works for Codex, Gemini CLI, opencode, and any program on a provider's SDK.
    """
    from windowkeeper_mcp.proxy.server import running
    from windowkeeper_mcp.run import child, codex, hooked, variables
    from windowkeeper_mcp.run.launch import Launch
    from windowkeeper_mcp.run.routes import Routes
    from windowkeeper_mcp.run.summary import summary

    hosts = {
        "codex": codex.redirect,
        "gemini": hooked.redirect_gemini,
        "gemini-cli": hooked.redirect_gemini,
        "opencode": hooked.redirect_opencode,
        "opencode-ai": hooked.redirect_opencode,
    }
    launch = Launch.of(list(command), os.environ, Routes())
    if launch.name in ("claude", "claude-code"):
        raise click.ClickException(USE_THE_PLUGIN)
    if not shutil.which(command[0]) and not os.path.isfile(command[0]):  # noqa: PTH113
        _stop(f"{command[0]}: no such program", NOT_FOUND)
    with running(launch.routes, options, "run") as proxy:
        launch.routes.port = proxy.port
        try:
            hosts.get(launch.name, variables.redirect)(launch)
            for note in launch.notes:
                _say(note)
            status = child.status_of([*launch.program, *launch.arguments], launch.env)
        except OSError as error:
            _stop(f"cannot start {command[0]}: {error}", CANNOT_START)
    _say(summary(proxy.tally, proxy.keeper))
    sys.exit(status)


def _say(text: str) -> None:
    click.echo(f"windowkeeper: {text}", err=True)


def _stop(reason: str, status: int) -> NoReturn:
    _say(reason)
    sys.exit(status)
