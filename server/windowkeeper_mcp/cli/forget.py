"""`windowkeeper forget`."""

from __future__ import annotations

from contextlib import suppress

import click

from windowkeeper import NotFoundError, WindowKeeper, counted
from windowkeeper_mcp.cli.tenant_option import pass_keeper
from windowkeeper_mcp.ids import meant_for_change


@click.command()
@click.argument("conversation", metavar="[ID]", required=False)
@click.option(
    "--older-than", "days", type=float, metavar="DAYS", help="All that have been idle this long."
)
@pass_keeper
def forget(keeper: WindowKeeper, conversation: str | None, days: float | None) -> None:
    """Erase a conversation, with its records and files. This cannot be undone.

    A host's session goes with its subagents, whether they were stored live or imported.
    """
    if conversation is not None and days is None:
        for name in _forget(keeper, conversation):
            click.echo(f"Forgot {name!r}.")
    elif days is not None and conversation is None:
        forgotten = keeper.forget_older_than(days)
        click.echo(f"Forgot {counted(len(forgotten), 'conversation')}.")
    else:
        raise click.UsageError("Give either an ID or --older-than DAYS.")


def _forget(keeper: WindowKeeper, typed: str) -> list[str]:
    """As typed first: on a retry the conversation is gone, and its id may start another's."""
    with suppress(NotFoundError):
        return keeper.forget(typed)
    return keeper.forget(meant_for_change(keeper, typed, "forget"))
