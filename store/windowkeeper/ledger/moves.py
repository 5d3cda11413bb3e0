"""Deleting and enlarging rows without leaving copies of their neighbours' text.

When a page gets too empty or too full, SQLite shares its rows out with the pages beside it. That
can leave a row's old bytes in a page's unused middle, where `secure_delete` does not reach, and
where they would outlast the row's erasure. So the text of all rows that might move is masked for
the moment. Adding a row at a table's end, or emptying a column, moves nothing and needs no mask.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager

from windowkeeper.ledger.database import Connection

# Every table that quotes a conversation, and the column that does.
QUOTING = {
    "messages": "body",
    "preambles": "body",
    "titles": "text",
    "edits": "text",
    "windows": "layout",
    "losses": "arguments",
}

# From SQLite's file format, in bytes.
PAGE = 4096  # text beyond this is on overflow pages, which never move
SURELY_INLINE = PAGE - 500  # a text this short is wholly in its page, whatever else its row has
LEAST_INLINE = 489  # of a longer one
LEAST_ROW = 8  # without its text
REACH = 3 * PAGE  # the row's own page, and two beside it

_MASK = b"\0"


@contextmanager
def masked(db: Connection, table: str, where: str, values: Sequence[object]) -> Iterator[None]:
    """Inside it, these rows may be deleted, or enlarged, and no text may be read.

    Use it in a write transaction, whose rollback is what brings the text back after a failure.
    """
    column, starts = QUOTING[table], {}
    chosen = db.execute(f"SELECT id FROM {table} WHERE {where} ORDER BY +id", values).fetchall()
    for row in _within_reach(db, table, [row for (row,) in chosen]):
        with db.blobopen(table, column, row) as text:  # it writes in place
            starts[row] = text.read(PAGE)
            text.seek(0)
            text.write(_MASK * len(starts[row]))
    yield
    for row, start in starts.items():
        if _length(db, table, row):
            with db.blobopen(table, column, row) as text:
                if text.read(PAGE) == _MASK * len(start):  # else it was given another text
                    text.seek(0)
                    text.write(start)


def delete(db: Connection, table: str, where: str, values: Sequence[object]) -> None:
    with masked(db, table, where, values):
        db.execute(f"DELETE FROM {table} WHERE {where}", values)


def update(db: Connection, table: str, row: int, **changes: object) -> None:
    columns = ", ".join(f"{column} = ?" for column in changes)
    with masked(db, table, "id = ?", [row]):
        db.execute(f"UPDATE {table} SET {columns} WHERE id = ?", [*changes.values(), row])


def _within_reach(db: Connection, table: str, chosen: list[int]) -> Iterable[int]:
    """The rows with text that are among the chosen, or may be on a page near one of them."""
    lengths = {row: _length(db, table, row) for row in chosen}
    starts = set(chosen)
    for side in ("> ? ORDER BY id", "< ? ORDER BY id DESC"):
        for start in chosen:
            distance = 0
            with closing(db.execute(f"SELECT id FROM {table} WHERE id {side}", [start])) as beside:
                for (row,) in beside:
                    if row in starts or distance > REACH:
                        break
                    if row not in lengths:
                        lengths[row] = _length(db, table, row)
                    inline = lengths[row] if lengths[row] <= SURELY_INLINE else LEAST_INLINE
                    distance += LEAST_ROW + inline
    return [row for row, length in lengths.items() if length]


def _length(db: Connection, table: str, row: int) -> int:
    """Of a row's text, without reading it. 0 if it has none, or is gone."""
    column = QUOTING[table]
    query = f"SELECT 1 FROM {table} WHERE id = ? AND typeof({column}) = 'text'"
    if not db.execute(query, [row]).fetchone():
        return 0
    with db.blobopen(table, column, row, readonly=True) as text:
        return len(text)
