"""The commands that only look."""

from __future__ import annotations

import sys
from typing import Any

import click

from windowkeeper import WindowKeeper
from windowkeeper_mcp.cli.output import json_option, print_json, print_table, print_text

limit_option = click.option(
    "--limit",
    type=click.IntRange(1, 10**9),
    default=50,
    show_default=True,
    help="The most to list.",
)


@click.command("list")
@limit_option
@json_option
def list_conversations(limit: int, as_json: bool) -> None:
    """List the conversations, the most recently added to first."""
    page = WindowKeeper().list_conversations(limit=limit)
    if as_json:
        print_json(page.conversations)
    else:
        print_table(
            ["id", "format", "messages", "window tokens", "updated", "title"],
            [
                (c.conversation, c.format, c.messages, c.tokens, c.updated_at[:16], c.title)
                for c in page.conversations
            ],
        )
    _mention_more(page.cursor)


@click.command()
@click.argument("conversation", metavar="[ID]", required=False)
@click.option("--tool", help="Only those that dropped or shortened this tool's results.")
@click.option("--strategy", help="Only this strategy's.")
@click.option("--hold", help="Only those in which this hold kept turns.")
@click.option("--since", metavar="DATE", help="From this date or time (ISO 8601, UTC).")
@click.option("--until", metavar="DATE", help="Up to this time, or to the end of this date.")
@limit_option
@json_option
def records(conversation: str | None, as_json: bool, **wanted: Any) -> None:
    """List the WindowRecords of one conversation, or of all, newest first."""
    page = WindowKeeper().list_window_records(conversation, **wanted)
    if as_json:
        print_json(page.records)
    else:
        print_table(
            ["id", "conversation", "call", "strategy", "before", "after", "dropped", "shortened"],
            [
                (
                    *(str(r.id), r.conversation, r.iteration, r.strategy),
                    *(r.tokens_before, r.tokens_after),
                    *(", ".join(r.dropped_observations), ", ".join(r.elided_observations)),
                )
                for r in page.records
            ],
        )
    _mention_more(page.cursor)


@click.command()
@click.argument("span")
@click.option("--pattern", help="Print only the lines that match this regular expression.")
def read(span: str, pattern: str | None) -> None:
    """Print the original behind SPAN: path, path:7, path:7-90 or a whole marker."""
    original = WindowKeeper().read_original(span, pattern)
    if isinstance(original, str):
        print_text(original)
    elif sys.stdout.isatty():
        raise click.ClickException("That is not text: redirect it into a file.")
    else:
        sys.stdout.buffer.write(original)


@click.command()
@click.argument("conversation", metavar="ID")
@click.option("--at", type=int, metavar="RECORD", help="The window as this record left it.")
def window(conversation: str, at: int | None) -> None:
    """Print the messages that the model is sent, as a JSON array."""
    print_json(WindowKeeper().get_window(conversation, at=at).messages)


@click.command()
@click.argument("conversation", metavar="ID")
def export(conversation: str) -> None:
    """Print the ledger's messages as a JSON array."""
    print_json(WindowKeeper().export(conversation))


def _mention_more(cursor: str | None) -> None:
    if cursor:
        click.echo("There are more: raise --limit to see them.", err=True)
