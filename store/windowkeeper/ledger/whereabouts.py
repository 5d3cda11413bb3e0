"""Where a line is now, and at which record it left the window."""

from __future__ import annotations

import json
from bisect import bisect_left
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from windowkeeper.ledger.database import Connection

Status = Literal["in window", "elided", "dropped", "superseded"]


class Whereabouts(NamedTuple):
    status: Status
    record: int | None = None
    iteration: int | None = None


class Locator:
    """One conversation's stored windows, read only as far as a question needs."""

    def __init__(self, db: Connection, conversation: int) -> None:
        self._db, self._conversation = db, conversation

    def of(self, part: int, shows: Callable[[str], bool]) -> Whereabouts:
        """Where a line of a part is. `shows` says whether an excerpt has the line."""
        (superseded,) = self._one(
            "SELECT superseded FROM parts p JOIN messages m ON m.id = message_id"
            " WHERE p.conversation_id = ? AND number = ?",
            part,
        )
        if superseded:
            return Whereabouts("superseded")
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
            return Whereabouts("in window")
        record = self._one(
            "SELECT id, iteration FROM window_records WHERE conversation_id = ? AND window_id >= ?"
            " ORDER BY id LIMIT 1",
            windows[left],
        )
        return Whereabouts(status, *record or ())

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
