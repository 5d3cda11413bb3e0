"""`windowkeeper stats`."""

from __future__ import annotations

import textwrap

import click

from windowkeeper import WindowKeeper
from windowkeeper_mcp.cli.output import json_option, print_json, print_table
from windowkeeper_mcp.cli.tenant_option import pass_keeper
from windowkeeper_mcp.ids import meant
from windowkeeper_mcp.report.figures import figures, method, not_counted


@click.command()
@click.argument("conversation", metavar="[ID]", required=False)
@json_option
@pass_keeper
def stats(keeper: WindowKeeper, conversation: str | None, as_json: bool) -> None:
    """Say what was saved, net of cache rewrites and read-backs, in one conversation or in all."""
    found = keeper.stats(None if conversation is None else meant(keeper, conversation, live=True))
    unmanaged = keeper.unmanaged_calls() if conversation is None else {}
    if as_json:
        print_json(vars(found) | {"unmanaged_calls": unmanaged})
        return
    click.echo(found.total.verdict)
    if found.conversations:
        click.echo()
        print_table(["conversations", f"{len(found.conversations):,}"], figures(found.total))
    for paragraph in [*not_counted(found, unmanaged), *method(found.total)]:
        click.echo("\n" + textwrap.fill(paragraph, 79))
