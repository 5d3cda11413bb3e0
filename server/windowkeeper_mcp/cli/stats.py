"""`windowkeeper stats`."""

from __future__ import annotations

import textwrap

import click

from windowkeeper import WindowKeeper
from windowkeeper_mcp.cli.output import json_option, print_json, print_table, terminal_width
from windowkeeper_mcp.cli.tenant_option import pass_keeper
from windowkeeper_mcp.ids import meant
from windowkeeper_mcp.report.figures import figures, method, not_counted

LONGEST_LINE = 79  # of a paragraph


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
        _print_figures([("conversations", len(found.conversations)), *figures(found.total)])
    width = min(terminal_width() or LONGEST_LINE, LONGEST_LINE)
    for paragraph in [*not_counted(found, unmanaged), *method(found.total)]:
        click.echo("\n" + textwrap.fill(paragraph, width))


def _print_figures(labelled: list[tuple[str, int]]) -> None:
    """With their last digits in line."""
    digits = max(len(f"{figure:,}") for _, figure in labelled)
    first, *others = ((label, f"{figure:>{digits},}") for label, figure in labelled)
    print_table(first, others)
