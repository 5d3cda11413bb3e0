"""Codex's files. A revert or a fork starts a new one, which only points at the history before it.

A thread's first file is `rollout-TIME-THREAD.jsonl`, and each revert's has `_ID` after that.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import product
from math import inf
from pathlib import Path

from windowkeeper.errors import InputError
from windowkeeper.transcripts.decoding import decode
from windowkeeper.transcripts.rows import Row, object_at, text_at

_ID = "[0-9a-z-]{1,64}"
_NAME = re.compile(rf"rollout-[\d-]{{10}}T[\d-]{{8}}-({_ID})(?:_({_ID}))?\.jsonl(?:\.zst|\.gz)?")


def heading(rows: Sequence[Row]) -> Row:
    """A subagent's file has its own heading first, and then its parent's."""
    return next((object_at(r, "payload") for r in rows if r.get("type") == "session_meta"), {})


def follows_a_revert(path: Path) -> bool:
    return bool(_ids(path)[1])


def without_reverted(files: Iterable[Path]) -> list[Path]:
    """Of a thread's files, those that no revert among them has replaced."""
    ids = {file: _ids(file) for file in files}
    latest = dict(sorted(ids.values()))  # a revert's id grows with time; the name's time is local
    return [file for file, (thread, revert) in ids.items() if revert == latest[thread]]


def inherited_rows(path: Path, rows: Sequence[Row]) -> list[Row]:
    """The rows that come before this file's own, from every file that it goes back to."""
    inherited: list[Row] = []
    end = inf
    while base := object_at(heading(rows), "history_base"):
        name, before = text_at(base, "thread_id") or "", base.get("end_ordinal_exclusive")
        if not isinstance(before, int) or not 0 <= before < end:
            raise InputError("its `history_base` does not lead to the start of a history")
        file, end = _base_file(path, name), before
        try:
            rows = [row for row in decode(file).values if isinstance(row, dict)]
        except InputError as error:
            raise InputError(f"its earlier history is in {file}, but {error}") from None
        inherited[:0] = [r for r in rows if isinstance(n := r.get("ordinal"), int) and n < end]
    return inherited


def _base_file(path: Path, name: str) -> Path:
    """It is in the same tree of dated folders, in Codex's archive, or beside a copied file."""
    folder = path.absolute().parent
    tree = folder.parents[2] if all(part.isdigit() for part in folder.parts[-3:]) else folder
    places = tree, tree.parent / "sessions", tree.parent / "archived_sessions"
    if re.fullmatch(_ID, name):  # it goes into a file pattern
        for place, dated in product(places, ("", "*/*/*/")):
            for file in sorted(place.glob(f"{dated}rollout-*{name}.jsonl*")):
                if name in _ids(file):
                    return file
    raise InputError(f"its earlier history is in the rollout {name!r:.60}, which is not in {tree}")


def _ids(path: Path) -> tuple[str, str]:
    """The thread's and the revert's. Both are empty for a file of any other name."""
    match = _NAME.fullmatch(path.name)
    return (match[1], match[2] or "") if match else ("", "")
