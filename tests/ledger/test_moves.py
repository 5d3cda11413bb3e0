"""SQLite's moves of rows must leave no copy that would outlast an erasure."""

import random
import re
import sqlite3
from contextlib import closing

import pytest

from windowkeeper.ledger import moves

WORD = re.compile(rb"<(\d+)>")
OWNERS = 12


def left_behind(seed, tmp_path):
    """Rows of all sizes grow and go, an owner at a time. Counts those gone but readable."""
    rng, texts, left = random.Random(seed), {}, 0
    with closing(sqlite3.connect(tmp_path / f"{seed}.db", isolation_level=None)) as db:
        for pragma in ("secure_delete = ON", "synchronous = OFF"):
            db.execute(f"PRAGMA {pragma}")
        db.execute("CREATE TABLE messages (id INTEGER PRIMARY KEY, owner, body TEXT, more)")
        db.execute("BEGIN")
        for row in range(1, 400):
            texts[row] = f"<{row}>" * rng.choice([2, 10, 30, 60, 200, 900, 2000])
            values = [row, rng.randrange(OWNERS), texts[row]]
            db.execute("INSERT INTO messages VALUES (?, ?, ?, NULL)", values)
        for owner in range(OWNERS):
            with moves.masked(db, "messages", "owner = ?", [owner + 2]):
                db.execute("UPDATE messages SET more = zeroblob(90) WHERE owner = ?", [owner + 2])
            (row,) = db.execute("SELECT id FROM messages WHERE owner = ?", [owner]).fetchone()
            texts[row] *= 3
            moves.update(db, "messages", row, body=texts[row])
            kept = dict(db.execute("SELECT id, body FROM messages"))
            assert kept == {row: texts[row] for row in kept}
            moves.delete(db, "messages", "owner = ?", [owner])
            kept = {row for (row,) in db.execute("SELECT id FROM messages")}
            left += len(set(map(int, WORD.findall(db.serialize()))) - kept)
    return left


@pytest.mark.parametrize("seed", range(6))
def test_no_erased_row_can_be_read_and_all_others_are_whole(seed, tmp_path):
    assert left_behind(seed, tmp_path) == 0


def test_secure_delete_alone_would_leave_some(tmp_path, monkeypatch):
    monkeypatch.setattr(moves, "_within_reach", lambda *_: [])
    assert any(left_behind(seed, tmp_path) for seed in range(6))
