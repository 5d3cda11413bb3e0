"""`windowkeeper resume`, for hosts that show no MCP prompts."""

from __future__ import annotations

import click

from windowkeeper import RESUME_BUDGET, WindowKeeper
from windowkeeper_mcp import codex
from windowkeeper_mcp.cli.output import print_text


@click.command()
@click.argument("conversation", metavar="ID")
@click.option("--budget-tokens", type=int, default=RESUME_BUDGET, show_default=True)
def resume(conversation: str, budget_tokens: int) -> None:
    """Print a conversation, distilled, as the first message of a new chat."""
    keeper = WindowKeeper()
    codex.catch_up(keeper, conversation)
    print_text(keeper.resume(conversation, budget_tokens) + "\n")
