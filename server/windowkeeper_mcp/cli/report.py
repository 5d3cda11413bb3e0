"""`windowkeeper report`."""

from __future__ import annotations

import sys
import webbrowser
from pathlib import Path

import click

from windowkeeper import WindowKeeper
from windowkeeper_mcp.cli.output import STDOUT, one_line
from windowkeeper_mcp.cli.tenant_option import pass_keeper
from windowkeeper_mcp.ids import latest_here, meant
from windowkeeper_mcp.report.files import keep_overview, keep_page, write
from windowkeeper_mcp.report.page import conversation_page, overview


@click.command()
@click.argument("conversation", metavar="[ID]", required=False)
@click.option("--all", "is_overview", is_flag=True, help="An overview that links to each page.")
@click.option(
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="The HTML file to write, or - for standard output. It is then not opened.",
)
@pass_keeper
def report(
    keeper: WindowKeeper, conversation: str | None, is_overview: bool, output: Path | None
) -> None:
    """Write a page that answers "why did it forget?", and open it in your browser.

    Without ID it is of the latest conversation of the project that you are in.
    """
    if conversation is not None and is_overview:
        raise click.UsageError("Give ID or --all, but not both.")
    name = None
    if not is_overview:
        name = _latest(keeper) if conversation is None else meant(keeper, conversation, live=True)
    if output is None:
        path = keep_page(keeper, name) if name else keep_overview(keeper, _overview(keeper))
        click.echo(f"Wrote {path}")
        if sys.stdout.isatty():
            webbrowser.open(path.as_uri())
        return
    page = conversation_page(keeper, name) if name else _overview(keeper)
    if output == STDOUT:
        click.echo(page.encode(), nl=False)
    else:
        click.echo(f"Wrote {write(output, page)}")


def _latest(keeper: WindowKeeper) -> str | None:
    """Only a host says which project it is in, so others' conversations are the fallback."""
    if name := latest_here(keeper, live=True):
        click.echo(f"Reporting on {one_line(name)}, this project's latest.", err=True)
        return name
    for found in keeper.list_sessions(1):
        name = meant(keeper, found.session or found.conversation, live=True)
        click.echo(f"This project has none. Reporting on {one_line(name)}, the latest.", err=True)
    return name


def _overview(keeper: WindowKeeper) -> str:
    """It also writes the pages that the overview links to."""
    page, linked = overview(keeper)
    is_watched = sys.stderr.isatty()
    with click.progressbar(linked, label="Pages", file=sys.stderr, hidden=not is_watched) as names:
        for name in names:
            keep_page(keeper, name)
    return page
