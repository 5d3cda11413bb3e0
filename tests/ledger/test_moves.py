"""SQLite's moves of rows must leave no copy that would outlast an erasure."""

import random
import re
import sqlite3
from contextlib import closing, suppress
from itertools import count

import pytest

from support.chat import user
from support.stored import archived, history
from windowkeeper import StoreError
from windowkeeper.ledger import conversations, erasure, moves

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


def test_nothing_is_masked_outside_a_transaction():
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        db.execute("CREATE TABLE titles (id INTEGER PRIMARY KEY, text TEXT)")
        db.execute("INSERT INTO titles VALUES (1, 'one'), (2, 'two')")
        with pytest.raises(RuntimeError, match="outside a transaction"):
            moves.delete(db, "titles", "id = ?", [1])
        assert db.execute("SELECT text FROM titles").fetchall() == [("one",), ("two",)]


@pytest.mark.parametrize("how", ["forget", "rewind"])
def test_no_reader_sees_a_mask_and_no_failure_leaves_one(keeper, home, how):
    """It is stopped later each time, and at each stop another connection looks at every text."""

    def texts():
        return [reader.execute(f"SELECT {c} FROM {t}").fetchall() for t, c in moves.QUOTING.items()]

    def stop():
        if is_time := next(ticks) == limit:
            seen.append(texts())
        return is_time

    for name in ("before", "c", "after"):
        archived(keeper, name, history(3))
    with keeper._store.reading() as db:
        db.execute("PRAGMA cache_size = 1")  # so that the masks reach the disk
    with closing(sqlite3.connect(home / "windowkeeper.db")) as reader:
        whole, seen = texts(), []
        for limit in count(20, 20):  # noqa: B007  # `stop` reads it
            ticks = count(1)
            with suppress(StoreError), keeper._store.writing() as db:
                db.set_progress_handler(stop, 10)
                if how == "forget":
                    erasure.forget(db, home, conversations.require(db, "c"))
                else:
                    keeper.append_messages("c", [user("No.")], at=1, rewind=True)
                db.set_progress_handler(None, 0)
                break
            assert seen[-1] == texts() == whole
        assert len(seen) > 5 and "\\x00" not in repr(texts())


def test_secure_delete_alone_would_leave_some(tmp_path, monkeypatch):
    monkeypatch.setattr(moves, "_within_reach", lambda *_: [])
    assert any(left_behind(seed, tmp_path) for seed in range(6))
