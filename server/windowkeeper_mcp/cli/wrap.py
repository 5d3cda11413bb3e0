"""`windowkeeper wrap`. It starts the server before it loads anything else."""

from __future__ import annotations

import os
import re
import sys
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from windowkeeper_mcp.wrap.wrapper import Wrapper


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, type=click.UNPROCESSED)
@click.option("--url", metavar="URL", help="Wrap a remote server instead of a command.")
@click.option(
    "--header",
    multiple=True,
    metavar="'NAME: VALUE'",
    help="Send this with --url. ${VARIABLE} is read from the environment.",
)
@click.option("--name", help="Names the stored conversations. By default, the server's own name.")
@click.option(
    "--max-tokens",
    type=click.IntRange(min=100),
    default=4000,
    show_default=True,
    help="A larger result is stored, and cut to this size.",
)
@click.option(
    "--max-bytes",
    type=click.IntRange(min=500),
    help="The same, in bytes. The default is what the host shows of one result.",
)
@click.option("--exempt", multiple=True, metavar="GLOB", help="Never cut these tools' results.")
@click.option("--only", multiple=True, metavar="GLOB", help="Hide all tools but these.")
def wrap(
    command: tuple[str, ...],
    url: str | None,
    header: tuple[str, ...],
    name: str | None,
    max_tokens: int,
    max_bytes: int | None,
    exempt: tuple[str, ...],
    only: tuple[str, ...],
) -> None:
    """Run another MCP server and shorten its bulky results.

    For example: windowkeeper wrap -- npx @playwright/mcp

    Register `windowkeeper serve` in the same host: its read_elided tool is how a model reads
    what was left out.
    """
    if bool(command) == bool(url):
        raise click.UsageError("give either the server's command, after --, or --url")
    if header and not url:
        raise click.UsageError("--header needs --url")
    headers = dict(map(_header, header))

    def wrapper() -> Wrapper:
        from windowkeeper_mcp.wrap.credentials import find_secrets
        from windowkeeper_mcp.wrap.wrapper import Options, Wrapper

        secrets = find_secrets([url] if url else command, headers, os.environ)
        return Wrapper(Options(name, max_tokens, max_bytes, exempt, only, secrets))

    if url:
        _check_url(url)
        import anyio

        from windowkeeper_mcp.wrap import remote

        anyio.run(remote.relay, url, headers, wrapper())
    else:
        from windowkeeper_mcp.wrap import child

        try:
            server = child.Child(command)
        except OSError as error:
            click.echo(f"Error: {command[0]} cannot be run: {error.strerror}", err=True)
            sys.exit(127 if isinstance(error, FileNotFoundError) else 126)  # as a shell would
        sys.exit(child.relay(server, wrapper()))


# Hosts keep logs of these errors, so none of them quotes a value.


def _check_url(url: str) -> None:
    import httpx2

    try:
        parsed = httpx2.URL(url)
    except httpx2.InvalidURL:
        parsed = httpx2.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise click.BadParameter("allowed: an http:// or https:// address", param_hint="--url")


def _header(given: str) -> tuple[str, str]:
    try:
        expanded = re.sub(r"\$\{(\w+)\}", lambda match: os.environ[match[1]], given)
    except KeyError as error:
        raise click.BadParameter(f"${error.args[0]} is not set", param_hint="--header") from None
    if not (match := re.fullmatch(r"([\w.-]+): *([ -~]*)", expanded.strip(), re.ASCII)):
        raise click.BadParameter("allowed: 'Name: value', in ASCII", param_hint="--header")
    return match[1], match[2]
