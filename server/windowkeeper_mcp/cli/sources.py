"""Working through the files and folders that a command was given."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import click
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from windowkeeper import InputError, NoConversationError, counted, files_in
from windowkeeper_mcp.cli.output import harmless
from windowkeeper_mcp.host_folders import session_folders

paths_argument = click.argument(
    "paths", metavar="[FILE]...", nargs=-1, type=click.Path(exists=True, path_type=Path)
)


def hosts_sessions() -> list[Path]:
    """The files in which this user's hosts have saved sessions, the oldest first."""
    folders = session_folders()
    found = (file for folder, pattern in folders.items() for file in folder.glob(pattern))
    files = files_in(*(f for f in found if f.suffix in (".json", ".jsonl", ".zst") and f.is_file()))
    if not files:
        raise InputError(f"found no session in {', '.join(map(str, folders))}; give a FILE")
    return sorted(files, key=lambda file: file.stat().st_mtime)


def work_through(
    files: Sequence[Path], paths: Sequence[Path], verb: str, work: Callable[[Path], None]
) -> bool:
    """Does the work for each file, and says whether all went well. A bad file stops no other.

    `paths` are those that the user named.
    """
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
        places = paths or session_folders()
        raise InputError(f"found no conversation in {', '.join(map(str, places))}")
    if unrelated:
        warn(f"Passed over {counted(unrelated, 'file')} with no conversation.")
    return not faults


def warn_of_damage(file: Path, lines: Sequence[int]) -> None:
    if lines:
        damage = f"{counted(len(lines), 'damaged line')}, starting at line {lines[0]}"
        warn(f"Warning: {file}: left out {damage}.")


def warn_of_unknown(rows: Counter[str]) -> None:
    if rows:
        types = ", ".join(f"{name:.40} ({count:,})" for name, count in rows.most_common(5))
        warn(f"Warning: did not understand {counted(rows.total(), 'row')}, now left out: {types}.")


def warn(text: str) -> None:
    print(harmless(text), file=sys.stderr)  # the progress bar swaps this stream, to stay below
