"""`windowkeeper search`."""

from __future__ import annotations

import sys

import click

from windowkeeper import Found, WindowKeeper
from windowkeeper_mcp.cli.output import (
    json_option,
    limit_option,
    mention_more,
    one_line,
    print_json,
    print_text,
)
from windowkeeper_mcp.cli.tenant_option import pass_keeper
from windowkeeper_mcp.ids import meant, short_id


@click.command()
@click.argument("query")
@click.option("--conversation", metavar="ID", help="Search only this one, and not the whole store.")
@limit_option
@json_option
@pass_keeper
def search(
    keeper: WindowKeeper, query: str, conversation: str | None, limit: int, as_json: bool
) -> None:
    """Find the lines that have QUERY's words, in or out of the window, the best first.

    QUERY is plain text. If it starts with a dash, put -- before it.
    """
    name = None if conversation is None else meant(keeper, conversation)
    found = keeper.search_history(query, name, all_conversations=name is None, limit=limit)
    if as_json:
        print_json(found.hits)
    elif found.hits and sys.stdout.isatty():
        _print_for_reading(keeper, found)
    else:
        print_text(f"{found}\n")


def _print_for_reading(keeper: WindowKeeper, found: Found) -> None:
    """Each hit's text, and under it, fainter, where it is."""
    ids = {name: short_id(keeper, name) for name in {hit.conversation for hit in found.hits}}
    for hit in found.hits:
        about = [ids[hit.conversation]] if found.everywhere else []
        click.echo(one_line(hit.text))
        click.secho(
            "    " + one_line("  ".join([*about, hit.source, hit.place, hit.span])), dim=True
        )
    mention_more(found.more)
