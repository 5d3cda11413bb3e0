"""`windowkeeper stats`."""

from __future__ import annotations

import textwrap

import click

from windowkeeper import WindowKeeper
from windowkeeper_mcp.cli.output import json_option, print_json, print_table
from windowkeeper_mcp.report.figures import figures


@click.command()
@click.argument("conversation", metavar="[ID]", required=False)
@json_option
def stats(conversation: str | None, as_json: bool) -> None:
    """Say what was saved, net of cache rewrites and read-backs, in one conversation or in all."""
    found = WindowKeeper().stats(conversation)
    if as_json:
        print_json(found)
        return
    click.echo(found.total.verdict + "\n")
    print_table(["conversations", f"{len(found.conversations):,}"], figures(found.total))
    click.echo("\n" + textwrap.fill(found.method, 79))
