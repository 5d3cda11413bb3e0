"""`windowkeeper resume`, for hosts that show no MCP prompts."""

from __future__ import annotations

import click

from windowkeeper import RESUME_BUDGET, NotFoundError, WindowKeeper, find_home
from windowkeeper_mcp import codex
from windowkeeper_mcp.cli.output import one_line, print_text
from windowkeeper_mcp.cli.tenant_option import pass_keeper
from windowkeeper_mcp.ids import latest_here, meant, recent_ids


@click.command()
@click.argument("conversation", metavar="[ID]", required=False)
@click.option(
    "--budget-tokens", type=int, default=RESUME_BUDGET, show_default=True, help="The most to print."
)
@pass_keeper
def resume(keeper: WindowKeeper, conversation: str | None, budget_tokens: int) -> None:
    """Print a conversation, distilled, as the first message of a new chat.

    Without ID it is the latest one of the project that you are in.
    """
    name = _latest(keeper) if conversation is None else meant(keeper, conversation)
    if keeper.home == find_home():  # the sessions saved on this machine are no tenant's
        codex.catch_up(keeper, name)
    print_text(keeper.resume(name, budget_tokens) + "\n")


def _latest(keeper: WindowKeeper) -> str:
    if (name := latest_here(keeper)) is None:
        raise NotFoundError(
            f"this project has no conversation, so give an ID; {recent_ids(keeper)}"
        )
    click.echo(f"Resuming {one_line(name)}, this project's latest.", err=True)
    return name
