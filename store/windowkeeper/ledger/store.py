"""One home: its database, its cached windows, and the filing of a change to a window."""

from __future__ import annotations

import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from windowkeeper.errors import NotFoundError, StoreError
from windowkeeper.ledger import conversations, debts, erasure, records, windows
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import PATIENCE, Connection, Database
from windowkeeper.ledger.originals import Originals, has_named_its_folder
from windowkeeper.window.revision import Revision
from windowkeeper.window.window import Window

TURN = 0.1  # seconds for which a long job holds the write lock, and then leaves it to others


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
        """Call it before a window is handed out: its markers must lead to the originals."""
        if not (row.window_id or has_named_its_folder(window)):
            return
        with self.reading() as db:
            if not Originals(db, self.home, row).doubtful(window):
                return
        with suppress(StoreError), self.writing() as db:  # the window itself is sound
            Originals(db, self.home, row).restore_missing(window)

    def forget_family(self, name: str) -> list[str]:
        """Returns the ids that it erased. A retry finishes the work, and returns only `name`."""
        with self.writing() as db:
            if row := conversations.find(db, name):
                names = [self._forget(db, member) for member in erasure.family(db, row)]
                debts.note(db, asked=name)
            else:
                names = [name] if debts.was_asked(db, name) else []
        self.finish_erasing(name)
        if not names:
            raise NotFoundError(f"there is no conversation {name!r:.200}")
        return names

    def forget_idle(self, since: float) -> list[str]:
        """A few at a time, so that others can write in between."""
        with self.reading() as db:
            idle, names = conversations.idle_since(db, since), []
        while idle:
            with self.writing() as db:
                deadline = time.monotonic() + TURN
                while idle and time.monotonic() < deadline:
                    row = conversations.find_by_number(db, (seen := idle.pop(0)).id)
                    if row and row.updated_at == seen.updated_at:
                        names.append(self._forget(db, row))
                debts.note(db)
            time.sleep(TURN if idle else 0)
        self.finish_erasing()
        return names

    def _forget(self, db: Connection, row: Row) -> str:
        erasure.forget(db, self.home, row)
        self.windows.evict(row.id)
        return row.name
