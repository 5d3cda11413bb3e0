"""One home: its database, its cached windows, and the filing of a change to a window."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from windowkeeper.ledger import conversations, erasure, records, windows
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import PATIENCE, Connection, Database
from windowkeeper.ledger.originals import Originals
from windowkeeper.window.revision import Revision
from windowkeeper.window.window import Window


class Store(Database):
    def __init__(self, home: Path, patience: float = PATIENCE) -> None:
        super().__init__(home, patience)
        self.windows = windows.Windows(home)

    def snapshot(self, name: str, record: int | None = None) -> tuple[Row, Window]:
        """A conversation as it stands, or as a record left it. Not for use while writing."""
        with self.reading() as db:
            row = conversations.require(db, name)
            if record is not None:
                return row, self.windows.load(db, row, records.window_of(db, row, record))
            window = self.windows.current(db, row)
        self.windows.remember(row, window)
        return row, window

    def file(self, db: Connection, row: Row, revision: Revision) -> tuple[int, Window]:
        """Stores the revised window and its originals. Returns its id, and it as stored."""
        window_id = windows.save(db, row.id, row.last_part, revision.before, revision.after)
        Originals(db, self.home, row).write(revision, window_id)
        return window_id, replace(revision.after, unwritten=())

    def restore_files(self, row: Row, window: Window) -> None:
        """Call it before a window is handed out: its markers must lead somewhere."""
        if window.edits or window.gaps:
            with self.reading() as db:
                Originals(db, self.home, row).restore_missing(window)

    def forget(self, choose: Callable[[Connection], list[Row]]) -> list[str]:
        with self.writing() as db:
            rows = choose(db)
            for row in rows:
                erasure.forget(db, self.home, row)
                self.windows.evict(row.id)
        if rows:
            self.scrub(rewrite=True)
        return [row.name for row in rows]
