"""Working through the files and folders that a command was given."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import click
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from windowkeeper import InputError, NoConversationError, counted, files_in
from windowkeeper_mcp.cli.output import harmless

paths_argument = click.argument(
    "paths",
    metavar="FILE...",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, path_type=Path),
)


def work_through(paths: Sequence[Path], verb: str, work: Callable[[Path], None]) -> bool:
    """Does the work for each file, and says whether all went well. A bad file stops no other."""
    files = list(dict.fromkeys(f for p in paths for f in (files_in(p) if p.is_dir() else [p])))
    named, unrelated, faults = set(paths), 0, 0
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        disable=not sys.stderr.isatty(),
    ) as progress:
        for file in progress.track(files, description=verb):
            try:
                work(file)
            except InputError as error:
                # Hosts keep settings and logs beside their sessions.
                if isinstance(error, NoConversationError) and file not in named:
                    unrelated += 1
                else:
                    faults += 1
                    warn(f"Error: {error}")
    if unrelated == len(files):
        raise InputError(f"found no conversation in {', '.join(map(str, paths))}")
    if unrelated:
        warn(f"Passed over {counted(unrelated, 'file')} with no conversation.")
    return not faults


def warn_of_damage(file: Path, lines: Sequence[int]) -> None:
    if lines:
        damage = f"{counted(len(lines), 'damaged line')}, starting at line {lines[0]}"
        warn(f"Warning: {file}: left out {damage}.")


def warn(text: str) -> None:
    print(harmless(text), file=sys.stderr)  # the progress bar swaps this stream, to stay below
