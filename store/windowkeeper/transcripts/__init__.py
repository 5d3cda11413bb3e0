"""Reading conversations from files, recognised by their content."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from windowkeeper.errors import InputError
from windowkeeper.transcripts import claude_code, codex, gemini_cli, plain
from windowkeeper.transcripts.decoding import Decoded, decode
from windowkeeper.transcripts.rollouts import without_reverted
from windowkeeper.transcripts.rows import text_at
from windowkeeper.transcripts.transcript import Transcript

__all__ = ["Transcript", "files_in", "read_transcript"]

HOSTS = [
    (host.recognises, host.understands, host.read) for host in (claude_code, codex, gemini_cli)
]
SUFFIXES = (".json", ".jsonl", ".json.gz", ".jsonl.gz", ".json.zst", ".jsonl.zst")


def read_transcript(path: str | os.PathLike[str]) -> Transcript:
    """The conversation in a message array, a request body or a host's saved session."""
    try:
        return _recognise(decode(Path(path)), Path(path))
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None


def files_in(*paths: Path) -> list[Path]:
    """These files, and those in these folders that may hold a conversation.

    A Codex thread that was reverted has several files, and its latest stands for them all.
    """
    return without_reverted(file for p in paths for file in (_within(p) if p.is_dir() else [p]))


def _within(folder: Path) -> list[Path]:
    named = (path for path in folder.rglob("*") if path.name.lower().endswith(SUFFIXES))
    return sorted(path for path in named if path.is_file())


def _recognise(decoded: Decoded, path: Path) -> Transcript:
    first = decoded.values[0]  # a session's rows may have been gathered into one array
    values = first if isinstance(first, list) else decoded.values
    rows = [value for value in values if isinstance(value, dict)]
    for recognises, understands, read in HOSTS:
        if any(recognises(row) and "role" not in row for row in rows):
            # A host that crashed in mid-line goes on in the same file.
            damaged = tuple(line for line in decoded.faults if line != decoded.unfinished)
            unknown = [text_at(row, "type") or "no type" for row in rows if not understands(row)]
            unknown += ["no type"] * (len(values) - len(rows))
            found: Transcript = read(rows, path)
            return replace(found, damaged_lines=damaged, unknown_rows=tuple(unknown))
    for line, fault in decoded.faults.items():
        raise InputError(f"line {line} is not JSON: {fault}")
    return plain.read(decoded.values)
