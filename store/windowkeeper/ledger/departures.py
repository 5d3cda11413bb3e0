"""What left the window at which record: asked of one line, or of one record."""

from __future__ import annotations

import json
from bisect import bisect_left
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from windowkeeper.ledger.database import Connection

Status = Literal["in window", "elided", "dropped", "superseded"]


class Departure(NamedTuple):
    status: Status
    record: int | None = None
    iteration: int | None = None


class Departed(NamedTuple):
    """A result that a record dropped or shortened."""

    part: int
    how: str
    tool: str | None
    arguments: str | None
    tokens: int
    file: str | None
    first_line: int | None
    last_line: int | None
    erased: bool
    excerpt: str | None
    excerpt_tokens: int | None


def at_record(db: Connection, conversation: int, record: int) -> list[Departed]:
    found = db.execute(
        "SELECT l.part, how, l.tool, arguments, l.tokens, file, first_line, last_line,"
        " p.block IS NULL, e.text, e.tokens FROM losses l"
        " JOIN window_records r ON r.id = l.record_id"
        " JOIN parts p ON (p.conversation_id, p.number) = (?1, l.part)"
        " LEFT JOIN edits e ON (e.conversation_id, e.part, e.window_id) = (?1, l.part, r.window_id)"
        " WHERE l.conversation_id = ?1 AND l.record_id = ?2 ORDER BY l.part",
        [conversation, record],
    )
    return list(map(Departed._make, found))


class Whereabouts:
    """One conversation's stored windows, read only as far as a question needs."""

    def __init__(self, db: Connection, conversation: int) -> None:
        self._db, self._conversation = db, conversation

    def of(self, part: int, shows: Callable[[str], bool]) -> Departure:
        """Where a line of a part is. `shows` says whether an excerpt has the line."""
        (superseded,) = self._one(
            "SELECT superseded FROM parts p JOIN messages m ON m.id = message_id"
            " WHERE p.conversation_id = ? AND number = ?",
            part,
        )
        if superseded:
            return Departure("superseded")
        query = "SELECT id FROM windows WHERE conversation_id = ? ORDER BY id"
        windows = [window for (window,) in self._db.execute(query, [self._conversation])]
        left = len(windows)
        if windows and self._lacks(windows[-1], part):
            left = bisect_left(windows, True, key=lambda window: self._lacks(window, part))
        status: Status = "dropped"
        # An excerpt may have lost the line before its turn was dropped.
        while left and (edited := self._edit_without(windows[left - 1], part, shows)):
            status, left = "elided", bisect_left(windows, edited)
        if left == len(windows):
            return Departure("in window")
        record = self._one(
            "SELECT id, iteration FROM window_records WHERE conversation_id = ? AND window_id >= ?"
            " ORDER BY id LIMIT 1",
            windows[left],
        )
        return Departure(status, *record or ())

    def _lacks(self, window: int, part: int) -> bool:
        covered, layout = self._layout(window)
        return part <= covered and not any(a <= part <= b for a, b in layout["pieces"])

    def _edit_without(self, window: int, part: int, shows: Callable[[str], bool]) -> int | None:
        """If this window's text of the part lacks the line, the window that made the edit."""
        if part not in self._layout(window)[1]["edited"]:
            return None
        made, text = self._one(
            "SELECT window_id, text FROM edits WHERE conversation_id = ? AND part = ?"
            " AND window_id <= ? ORDER BY window_id DESC LIMIT 1",
            *(part, window),
        )
        return None if shows(text) else int(made)

    def _layout(self, window: int) -> tuple[int, dict[str, Any]]:
        query = "SELECT last_part, layout FROM windows WHERE conversation_id = ? AND id = ?"
        covered, layout = self._one(query, window)
        return covered, json.loads(layout)

    def _one(self, query: str, *values: int) -> Any:
        return self._db.execute(query, [self._conversation, *values]).fetchone()
