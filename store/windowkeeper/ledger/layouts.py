"""What each of a conversation's stored windows holds, read without loading any message."""

from __future__ import annotations

import json
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from windowkeeper.ledger import usage
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import Connection, damaged
from windowkeeper.tokens import MESSAGE_OVERHEAD
from windowkeeper.window.pieces import Order
from windowkeeper.window.window import Seat

WHOLE = 0
# The items of a window. A part goes by its row and a notice by a number below 0, and each has its
# form: WHOLE, or the id of an edit.
Contents = dict[int, int]


class Notice(NamedTuple):
    order: Order
    text: str
    tokens: int
    seat: Seat
    has_summary: bool


class Layouts:
    def __init__(self, db: Connection, row: Row) -> None:
        self._db, self._row = db, row
        self.parts = usage.parts(db, row)
        self.notices: dict[int, Notice] = {}  # those met so far
        self._notice_ids: dict[Notice, int] = {}
        query = "SELECT id, last_part FROM windows WHERE conversation_id = ? ORDER BY id"
        self.last_parts: dict[int, int] = dict(db.execute(query, [row.id]).fetchall())
        self.edit_tokens: dict[int, int] = {}
        self._edits: dict[int, list[tuple[int, int]]] = defaultdict(list)  # window and id, by part
        query = "SELECT id, part, window_id, tokens FROM edits WHERE conversation_id = ?"
        for edit, part, window_id, tokens in db.execute(f"{query} ORDER BY id", [row.id]):
            self.edit_tokens[edit] = tokens
            self._edits[part].append((window_id, edit))
        self._latest: tuple[int | None, Contents] = None, {}  # they are asked for in order

    def contents(self, window_id: int | None, last_part: int) -> Contents:
        """A stored window, cut off or carried on to `last_part`."""
        if self._latest[0] != window_id:
            self._latest = window_id, self._stored(window_id) if window_id else {}
        stored, covered = self._latest[1], self.last_parts.get(window_id or 0, 0)
        if last_part < covered:
            return {item: form for item, form in stored.items() if item <= last_part}
        # A part that replaces another is never just added: a stored window brings it in.
        later = filter(None, map(self.parts.get, range(covered + 1, last_part + 1)))
        return stored | {part.number: WHOLE for part in later if part.number == part.stored_as}

    def order(self, item: int) -> Order:
        return self.parts[item].order if item > 0 else self.notices[item].order

    def tokens(self, item: int, form: int) -> int:
        if form != WHOLE:
            return self.edit_tokens[form]
        return self.parts[item].tokens if item > 0 else self.notices[item].tokens

    def size(self, items: Iterable[tuple[int, int]]) -> int:
        """Of items in their forms, with what their messages cost."""
        items = list(items)
        messages = {self.parts[item].message for item, _ in items if item > 0}
        return sum(self.tokens(*item) for item in items) + MESSAGE_OVERHEAD * len(messages)

    def _stored(self, window_id: int) -> Contents:
        query = "SELECT layout FROM windows WHERE id = ?"
        try:
            layout = json.loads(self._db.execute(query, [window_id]).fetchone()[0])
        except ValueError:
            raise damaged("a window") from None
        contents: Contents = {}
        for first, last in layout["pieces"]:
            contents |= dict.fromkeys(self.parts.keys() & range(first, last + 1), WHOLE)
        for part in layout["edited"]:
            if place := bisect(edits := self._edits[part], (window_id + 1,)):
                contents[part] = edits[place - 1][1]
        return contents | {self._notice(gap): WHOLE for gap in layout["gaps"] if gap.get("text")}

    def _notice(self, gap: dict[str, Any]) -> int:
        seat = gap.get("seat", "result" if gap.get("in_result") else "own")  # as format 1 had it
        order = tuple(gap.get("at", (0, 0)))
        notice = Notice(order, gap["text"], gap["tokens"], seat, bool(gap.get("summary")))
        item = self._notice_ids.setdefault(notice, -1 - len(self.notices))
        self.notices[item] = notice
        return item


def edit_texts(db: Connection, row: Row) -> dict[int, str]:
    """By id. Those that `discard` has erased are left out."""
    query = "SELECT id, text FROM edits WHERE conversation_id = ? AND text != ''"
    return dict(db.execute(query, [row.id]).fetchall())


def preamble_texts(db: Connection, row: Row) -> list[tuple[int, int, bool, str]]:
    """Each one's id and tokens, whether it is a message, and its text."""
    query = "SELECT id, tokens, is_message, body FROM preambles WHERE conversation_id = ?"
    return db.execute(query, [row.id]).fetchall()
