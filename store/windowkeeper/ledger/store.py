"""One home: its database, its cached windows, and the filing of a change to a window."""

from __future__ import annotations

from pathlib import Path

from windowkeeper.ledger import conversations, losses, windows
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import Connection, Database
from windowkeeper.ledger.originals import Originals
from windowkeeper.window.revision import Revision
from windowkeeper.window.window import Window


class Store(Database):
    def __init__(self, home: Path, patience: float) -> None:
        super().__init__(home, patience)
        self.windows = windows.Windows(home)

    def snapshot(self, name: str) -> tuple[Row, Window]:
        """A conversation as it stands. Call it outside any transaction that writes."""
        with self.reading() as db:
            row = conversations.require(db, name)
            window = self.windows.current(db, row)
        self.windows.remember(row, window)
        return row, window

    def file(self, db: Connection, row: Row, revision: Revision, archives: bool) -> int:
        """Stores the revised window, its originals and its losses. Returns the window's id."""
        window_id = windows.save(db, row.id, row.last_part, revision.before, revision.after)
        Originals(db, self.home, row).write(revision, window_id, archives)
        losses.insert(db, row.id, revision, archives)
        return window_id
