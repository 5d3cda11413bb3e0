"""`windowkeeper import`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import click

from windowkeeper import Imported, WindowKeeper, counted
from windowkeeper_mcp.cli.output import harmless, json_option, print_json
from windowkeeper_mcp.cli.sources import paths_argument, warn, warn_of_damage, work_through


@click.command("import")
@paths_argument
@click.option(
    "--conversation",
    metavar="ID",
    help="The id to store under. Default: HOST:SESSION, or the file's name.",
)
@json_option
def import_files(paths: Sequence[Path], conversation: str | None, as_json: bool) -> None:
    """Store message arrays, request bodies, and sessions of Claude Code, Codex and Gemini CLI.

    FILE may be a folder. Importing again adds only what is new.
    """
    if conversation is not None and any(path.is_dir() for path in paths):
        raise click.UsageError("--conversation names one conversation, so it takes no folder")
    imported: list[Imported] = []

    def store(file: Path) -> None:
        done = keeper.import_file(file, conversation)
        imported.extend(done)
        if done:
            warn_of_damage(file, done[0].damaged_lines)
        elif file in paths:
            warn(f"{file} has no messages yet.")

    with WindowKeeper() as keeper:
        went_well = work_through(paths, "Importing", store)
    if as_json:
        print_json({"conversations": [vars(one) for one in imported]})
    else:
        for one in imported:
            new = counted(one.stored, "new message")
            click.echo(f"{harmless(one.conversation)}: stored {new}, {one.total} in all")
    if not went_well:
        raise SystemExit(1)
