"""`windowkeeper forget`."""

from __future__ import annotations

import click

from windowkeeper import WindowKeeper, counted


@click.command()
@click.argument("conversation", metavar="[ID]", required=False)
@click.option(
    "--older-than", "days", type=float, metavar="DAYS", help="All that have been idle this long."
)
def forget(conversation: str | None, days: float | None) -> None:
    """Erase a conversation, with its records and files. This cannot be undone."""
    if conversation is not None and days is None:
        WindowKeeper().forget(conversation)
        click.echo(f"Forgot {conversation!r}.")
    elif days is not None and conversation is None:
        forgotten = WindowKeeper().forget_older_than(days)
        click.echo(f"Forgot {counted(len(forgotten), 'conversation')}.")
    else:
        raise click.UsageError("Give either an ID or --older-than DAYS.")
