"""`windowkeeper report`."""

from __future__ import annotations

from pathlib import Path

import click

from windowkeeper import WindowKeeper
from windowkeeper_mcp.cli.output import STDOUT
from windowkeeper_mcp.report.page import conversation_page, overview_page


@click.command()
@click.argument("conversation", metavar="[ID]", required=False)
@click.option(
    "--output",
    required=True,
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="The HTML file to write, or - for standard output.",
)
def report(conversation: str | None, output: Path) -> None:
    """Write a page that explains a conversation's window, or without ID an overview of all."""
    keeper = WindowKeeper()
    page = (
        overview_page(keeper) if conversation is None else conversation_page(keeper, conversation)
    )
    if output == STDOUT:
        click.echo(page.encode(), nl=False)
        return
    try:
        output.touch(0o600)  # it quotes the conversation
        output.write_text(page, "utf-8")
    except OSError as error:
        raise click.FileError(str(output), error.strerror) from error
    click.echo(f"Wrote {output}.")
