"""The commands that only look."""

from __future__ import annotations

import sys
from typing import Any

import click

from windowkeeper import Fold, WindowKeeper
from windowkeeper_mcp.cli.output import (
    json_option,
    limit_option,
    mention_more,
    print_json,
    print_text,
    terminal_width,
)
from windowkeeper_mcp.cli.tenant_option import pass_keeper
from windowkeeper_mcp.ids import meant, short_id


@click.command("list")
@click.option("--all", "unfolded", is_flag=True, help="Every subagent and copy, by its whole id.")
@limit_option
@json_option
@pass_keeper
def list_conversations(keeper: WindowKeeper, unfolded: bool, limit: int, as_json: bool) -> None:
    """List the conversations, the most recently active first.

    A session that is both live and imported shows once. Any command takes an id as it is shown.
    """
    fold: Fold = "nothing" if unfolded else "twins" if as_json else "subagents"
    found = keeper.list_sessions(limit + 1, fold=fold)
    shown = found[:limit]
    if as_json:
        print_json(shown)
    elif shown:
        from windowkeeper_mcp.cli.list_table import print_sessions

        ids, width = [one.conversation for one in shown], terminal_width()
        if width and not unfolded:
            ids = [short_id(keeper, name) for name in ids]
        print_sessions(shown, ids, width)
    else:
        click.echo("Nothing is stored yet. `windowkeeper import` stores saved sessions.", err=True)
    mention_more(len(found) > limit)


@click.command()
@click.argument("conversation", metavar="[ID]", required=False)
@click.option("--tool", help="Only those that dropped or shortened this tool's results.")
@click.option("--strategy", help="Only this strategy's.")
@click.option("--hold", help="Only those in which this hold kept turns.")
@click.option("--since", metavar="DATE", help="From this date or time (ISO 8601, UTC).")
@click.option("--until", metavar="DATE", help="Up to this time, or to the end of this date.")
@limit_option
@json_option
@pass_keeper
def records(keeper: WindowKeeper, conversation: str | None, as_json: bool, **wanted: Any) -> None:
    """List the WindowRecords of one conversation, or of all, newest first.

    A terminal shows the columns that fit it. A pipe gets them all, and --json every field.
    """
    name = None if conversation is None else meant(keeper, conversation, live=True)
    page = keeper.list_window_records(name, **wanted)
    if as_json:
        print_json(page.records)
    elif page.records:
        from windowkeeper_mcp.cli.records_table import print_records

        ids = {record.conversation: record.conversation for record in page.records}
        if width := terminal_width():
            ids = {} if name else {whole: short_id(keeper, whole) for whole in ids}
        print_records(page.records, ids, width)
    else:
        click.echo("No record matches. One is made whenever a window is cut.", err=True)
    mention_more(page.cursor)


@click.command()
@click.argument("span")
@click.option("--pattern", help="Print only the lines that match this regular expression.")
@pass_keeper
def read(keeper: WindowKeeper, span: str, pattern: str | None) -> None:
    """Print the original behind SPAN: path, path:7, path:7-90 or a whole marker."""
    original = keeper.read_original(span, pattern)
    if isinstance(original, str):
        print_text(original)
    elif sys.stdout.isatty():
        raise click.ClickException("That is not text: redirect it into a file.")
    else:
        sys.stdout.buffer.write(original)


@click.command()
@click.argument("conversation", metavar="ID")
@click.option("--at", type=int, metavar="RECORD", help="The window as this record left it.")
@click.option("--call", metavar="N", help="What this model call was sent.")
@pass_keeper
def window(keeper: WindowKeeper, conversation: str, at: int | None, call: str | None) -> None:
    """Print the messages that the model is sent, as a JSON array."""
    if at is not None and call is not None:
        raise click.UsageError("Give --at or --call, but not both.")
    name = meant(keeper, conversation, live=True)
    print_json(keeper.get_window(name, at=at, call=call).messages)


@click.command()
@click.argument("conversation", metavar="ID")
@pass_keeper
def export(keeper: WindowKeeper, conversation: str) -> None:
    """Print the ledger's messages as a JSON array."""
    print_json(keeper.export(meant(keeper, conversation)))
