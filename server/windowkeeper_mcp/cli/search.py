"""`windowkeeper search`."""

from __future__ import annotations

import click

from windowkeeper import WindowKeeper
from windowkeeper_mcp.cli.listings import limit_option
from windowkeeper_mcp.cli.output import json_option, print_json, print_text


@click.command()
@click.argument("query")
@click.option("--conversation", metavar="ID", help="Search only this one, and not the whole store.")
@limit_option
@json_option
def search(query: str, conversation: str | None, limit: int, as_json: bool) -> None:
    """Find the lines that have QUERY's words, in or out of the window, the best first.

    QUERY is plain text. If it starts with a dash, put -- before it.
    """
    found = WindowKeeper().search_history(
        query, conversation, all_conversations=conversation is None, limit=limit
    )
    if as_json:
        print_json(found.hits)
    else:
        print_text(f"{found}\n")
