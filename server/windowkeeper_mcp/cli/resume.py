"""`windowkeeper resume`, for hosts that show no MCP prompts."""

from __future__ import annotations

import click

from windowkeeper import WindowKeeper, resuming
from windowkeeper_mcp.cli.output import print_text
from windowkeeper_mcp.hosts import codex


@click.command()
@click.argument("conversation", metavar="ID")
@click.option("--budget-tokens", type=int, default=resuming.BUDGET, show_default=True)
def resume(conversation: str, budget_tokens: int) -> None:
    """Print a conversation, distilled, as the first message of a new chat."""
    keeper = WindowKeeper()
    codex.catch_up(keeper, conversation)
    print_text(resuming.resume(keeper, conversation, budget_tokens) + "\n")
