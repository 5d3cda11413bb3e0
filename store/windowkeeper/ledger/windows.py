"""The `windows` and `edits` tables. A stored window lists its pieces; later ones follow as is."""

from __future__ import annotations

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from windowkeeper.errors import NotFoundError
from windowkeeper.formats import format_named
from windowkeeper.ledger import bodies, messages, preambles
from windowkeeper.ledger.cache import Cache, Room
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import Connection, damaged
from windowkeeper.ledger.messages import History
from windowkeeper.ledger.originals import folder_of
from windowkeeper.window.calibration import Calibration
from windowkeeper.window.deeds import Deed
from windowkeeper.window.linker import Linker
from windowkeeper.window.pieces import Edit
from windowkeeper.window.window import Gap, Window

# Windows in memory, in tokens: each takes about 40 bytes once it has been analysed.
CACHED_TOKENS = 12_000_000
_WINDOWS, _HISTORIES = Room(CACHED_TOKENS), Room(CACHED_TOKENS)
ENTRY_TOKENS = 500  # what a conversation takes beside its window


class Windows:
    """Loads windows, and keeps the latest so that a step reads only what is new."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._cache: Cache[int, tuple[Row, Window]] = Cache(_WINDOWS)
        self._histories: Cache[int, tuple[int, History]] = Cache(_HISTORIES)
        # The linker that made a window, for the one writer who extends that window to take.
        self.linkers: WeakKeyDictionary[Window, Linker] = WeakKeyDictionary()

    def current(self, db: Connection, row: Row) -> Window:
        cached, known = self._cache.get(row.id) or (None, None)
        if not cached or (cached.format, cached.host) != (row.format, row.host):
            known = None  # its messages would now be read differently
        elif known and cached.version == row.version:
            return known
        return self.load(db, row, row.window_id, row.last_part, known)

    def history(self, db: Connection, row: Row) -> History:
        version, known = self._histories.get(row.id) or (None, None)
        return known if known and version == row.history_version else messages.history(db, row.id)

    def remember(self, row: Row, window: Window, history: History | None = None) -> None:
        """Call it only with what is committed."""
        if history:
            size = ENTRY_TOKENS + 3 * len(history.digests)
            self._histories.put(row.id, (row.history_version, history), size)
        originals = sum(window.by_number[number].tokens for number in window.edits)
        self._cache.put(row.id, (row, window), ENTRY_TOKENS + window.size + originals)

    def evict(self, conversation: int) -> None:
        self._cache.forget(conversation)
        self._histories.forget(conversation)

    def load(
        self,
        db: Connection,
        row: Row,
        window_id: int | None,
        last_part: int | None = None,
        known: Window | None = None,
    ) -> Window:
        """A stored window, and behind it the pieces up to `last_part`."""
        stored = db.execute(
            "SELECT last_part, format, layout FROM windows WHERE id = ?", [window_id]
        )
        covered, own_format, text = stored.fetchone() or (0, None, "{}")
        try:
            layout, format = json.loads(text), format_named(own_format or row.format)
        except ValueError:
            raise damaged("a window") from None
        numbers = [n for first, last in layout.get("pieces", []) for n in range(first, last + 1)]
        numbers += range(covered + 1, (last_part or covered) + 1)
        folder, options = folder_of(self._home, row), row.options
        pieces = messages.load_pieces(db, row, numbers, known.by_row if known else None)
        places = {piece.stored_as: piece.number for piece in pieces}
        if last_part is None:
            preamble = preambles.load(db, layout.get("preamble", []))
        else:
            preamble = preambles.current(db, row)
        return Window(
            format,
            str(self._home),
            folder,
            pieces,
            {
                places[part]: edit_of(db, row.id, part, window_id)
                for part in layout.get("edited", [])
            },
            [_gap(fields) for fields in layout.get("gaps", [])],
            archive_lines=layout.get("archive_lines", 0),
            archive_files=layout.get("archive_files", 0),
            archived={tuple(parts): line for line, *parts in layout.get("archived", [])},
            outdated={number: tuple(lines) for number, *lines in layout.get("outdated", [])},
            iteration=row.iteration,
            calibration=Calibration(*json.loads(row.calibration or "[]")),
            pins_blocked_at=layout.get("pins_blocked_at"),
            # Once the home has moved, the next cut spares nothing, and so respells every marker.
            cut_at=layout.get("cut_at", 0) if layout.get("folder") == folder else 0,
            manual_thinking=options.get("thinking") == "manual",
            discards=options.get("retention") == "discard",
            preamble=preamble,
        )


def save(db: Connection, conversation: int, last_part: int, before: Window, after: Window) -> int:
    blank = asdict(Gap((0, 0)))
    layout = {
        "pieces": _ranges(sorted(after.by_row)),
        "edited": [after.by_number[number].stored_as for number in after.edits],
        "gaps": [{k: v for k in blank if (v := getattr(gap, k)) != blank[k]} for gap in after.gaps],
        "archive_lines": after.archive_lines,
        "archive_files": after.archive_files,
        "archived": [[line, *parts] for parts, line in after.archived.items()],
        "outdated": [[number, *lines] for number, lines in after.outdated.items()],
        "pins_blocked_at": after.pins_blocked_at,
        "cut_at": after.cut_at,
        "folder": after.folder,
        "preamble": after.preamble.ids,
    }
    window_id = db.execute(
        "INSERT INTO windows (conversation_id, last_part, layout) VALUES (?, ?, ?)",
        [conversation, last_part, json.dumps(layout, separators=(",", ":"))],
    ).lastrowid
    for number, edit in after.edits.items():
        if edit is not before.edits.get(number):
            db.execute(
                "INSERT INTO edits (conversation_id, part, window_id, tokens, keeps_media,"
                " sources, crc, text) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                [
                    *(conversation, after.by_number[number].stored_as, window_id, edit.tokens),
                    *(
                        edit.keeps_media,
                        str(sorted(edit.sources)),
                        bodies.checksum(edit.text),
                        edit.text,
                    ),
                ],
            )
    return window_id or 0


def name_format(db: Connection, conversation: int, format: str) -> None:
    """A window with no format of its own is in the conversation's, which is about to change."""
    update = "UPDATE windows SET format = ? WHERE conversation_id = ? AND format IS NULL"
    db.execute(update, [format, conversation])


def latest_in_format(db: Connection, conversation: int, format: str) -> int | None:
    query = "SELECT max(id) FROM windows WHERE conversation_id = ? AND format = ?"
    window_id: int | None = db.execute(query, [conversation, format]).fetchone()[0]
    return window_id


def _ranges(numbers: list[int]) -> list[list[int]]:
    ranges: list[list[int]] = []
    for number in numbers:
        if ranges and ranges[-1][1] == number - 1:
            ranges[-1][1] = number
        else:
            ranges.append([number, number])
    return ranges


def edit_of(db: Connection, conversation: int, number: int, window_id: int | None) -> Edit:
    found = db.execute(
        "SELECT text, crc, tokens, keeps_media, sources FROM edits WHERE conversation_id = ?"
        " AND part = ? AND window_id <= ? ORDER BY window_id DESC LIMIT 1",
        [conversation, number, window_id],
    ).fetchone()
    if not found:  # only `discard` deletes edits
        raise NotFoundError(messages.ERASED)
    text, crc, tokens, keeps_media, sources = found
    text = bodies.verified(text, crc, "a shortened result")
    return Edit(text, tokens, bool(keeps_media), frozenset(json.loads(sources)))


def _gap(fields: dict[str, Any]) -> Gap:
    tuples: dict[str, Any] = {k: tuple(v) for k, v in fields.items() if isinstance(v, list)}
    tuples["deeds"] = tuple(map(Deed._make, fields.get("deeds", [])))
    # Store format 1 had two seats, and told a shared gap by its count.
    if fields.pop("in_result", False):
        fields["seat"] = "result"
    return replace(Gap((0, 0), is_shared=not fields.get("turns")), **fields | tuples)
