"""`windowkeeper import`."""

from __future__ import annotations

from pathlib import Path

import click

from windowkeeper import HistoryConflictError, InputError, WindowKeeper
from windowkeeper.elide.marker import counted
from windowkeeper.transcripts import read_transcript


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--conversation", metavar="ID", help="The id to store under. Default: the file's name."
)
def import_files(files: tuple[Path, ...], conversation: str | None) -> None:
    """Store a message array or a request body. Importing a grown file adds what is new."""
    keeper = WindowKeeper()
    for file in files:
        transcript, name = read_transcript(file), conversation or file.stem
        try:
            done = keeper.append_messages(name, transcript.messages, format=transcript.format, at=0)
        except HistoryConflictError:
            raise InputError(
                f"{file} differs from what {name!r} holds: choose another id with --conversation"
            ) from None
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
        click.echo(f"{name}: stored {counted(done.stored, 'new message')}, {done.total} in all")
