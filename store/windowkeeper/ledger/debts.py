"""The `erasures` table: what erasures still owe once their transactions are committed.

The write-ahead log keeps the old pages until it is emptied, which a reader or a full disk can
prevent. So the debt is committed with the erasure, and whoever comes next can pay it.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from sqlite3 import Connection
from typing import Literal

# To empty the log; or first to rewrite the database, whose unused space may hold old text.
Debt = Literal["log", "rewrite"]
MOMENT = 20  # milliseconds


def note(db: Connection, debt: Debt = "log", asked: str | None = None) -> None:
    """`asked` is the id that `forget` was given, by which a retry is recognised."""
    db.execute("INSERT INTO erasures (asked, owes) VALUES (?, ?)", [_hash(asked), debt])


def was_asked(db: Connection, asked: str) -> bool:
    """Whether a `forget` of this id was committed, and has not yet returned."""
    return bool(db.execute("SELECT 1 FROM erasures WHERE asked = ?", [_hash(asked)]).fetchone())


def pay(db: Connection, attempts: Iterable[object], asked: str | None = None) -> bool:
    """Returns whether the log could be emptied. Call it outside any transaction."""
    query = "SELECT max(id), max(owes = 'rewrite') FROM erasures WHERE owes IS NOT NULL"
    last, must_rewrite = db.execute(query).fetchone()
    if not (last or asked):
        return True
    if must_rewrite:
        db.execute("VACUUM")
        db.execute("UPDATE erasures SET owes = 'log' WHERE id <= ? AND owes = 'rewrite'", [last])
    if last and not any(_empty_log(db) for _ in attempts):
        return False
    db.execute("BEGIN IMMEDIATE")
    with db:
        db.execute("UPDATE erasures SET owes = NULL WHERE id <= ?", [last])
        paid = "DELETE FROM erasures WHERE owes IS NULL AND (asked IS NULL OR asked = ?)"
        db.execute(paid, [_hash(asked)])
    return True


@contextmanager
def impatient(db: Connection) -> Iterator[None]:
    (patience,) = db.execute("PRAGMA busy_timeout").fetchone()
    db.execute(f"PRAGMA busy_timeout = {MOMENT}")
    try:
        yield
    finally:
        db.execute(f"PRAGMA busy_timeout = {patience}")


def _empty_log(db: Connection) -> bool:
    db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()  # does the copying, and stops nobody
    with impatient(db):  # writers are locked out while this waits for readers
        is_busy, _, _ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    return not is_busy


def _hash(asked: str | None) -> bytes | None:
    return None if asked is None else hashlib.sha256(asked.encode()).digest()
