"""Reading conversations from files, recognised by their content."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from windowkeeper.errors import InputError
from windowkeeper.transcripts import claude_code, codex, gemini_cli, plain
from windowkeeper.transcripts.decoding import Decoded, decode
from windowkeeper.transcripts.transcript import Transcript

__all__ = ["Transcript", "files_in", "read_transcript"]

HOSTS = (
    (claude_code.recognises, claude_code.read),
    (codex.recognises, codex.read),
    (gemini_cli.recognises, gemini_cli.read),
)
SUFFIXES = (".json", ".jsonl", ".json.gz", ".jsonl.gz")


def read_transcript(path: str | os.PathLike[str]) -> Transcript:
    """The conversation in a message array, a request body or a host's saved session."""
    try:
        return _recognise(decode(Path(path)))
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None


def files_in(folder: Path) -> list[Path]:
    """The files, at any depth, that may hold a conversation."""
    named = (path for path in folder.rglob("*") if path.name.lower().endswith(SUFFIXES))
    return sorted(path for path in named if path.is_file())


def _recognise(decoded: Decoded) -> Transcript:
    first = decoded.values[0]  # a session's rows may have been gathered into one array
    values = first if isinstance(first, list) else decoded.values
    rows = [value for value in values if isinstance(value, dict)]
    for recognises, read in HOSTS:
        if any(recognises(row) and "role" not in row for row in rows):
            # A host that crashed in mid-line goes on in the same file.
            damaged = tuple(line for line in decoded.faults if line != decoded.unfinished)
            return replace(read(rows), damaged_lines=damaged)
    for line, fault in decoded.faults.items():
        raise InputError(f"line {line} is not JSON: {fault}")
    return plain.read(decoded.values)
