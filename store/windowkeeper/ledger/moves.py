"""Deleting and resizing rows without leaving copies of their neighbours' text.

When a page gets too empty or too full, SQLite shares its rows out with the pages beside it. That
can leave a row's old bytes in a page's unused middle, where `secure_delete` does not reach, and
where they would outlast the row's erasure. So the text of all rows that might move is masked for
the moment. Adding a row at a table's end, or emptying a column, moves nothing and needs no mask.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import product

from windowkeeper.ledger.database import Connection

# Every table that quotes a conversation, and the column that does.
QUOTING = {
    "messages": "body",
    "preambles": "body",
    "titles": "text",
    "edits": "text",
    "windows": "layout",
    "losses": "arguments",
    "window_records": "note",  # a summariser's error may quote its prompt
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
    """Inside it, these rows may be deleted or resized, and no text may be read.

    The transaction hides the masks from others, and its rollback undoes them after a failure. So
    let no error from here be caught inside that transaction.
    """
    if not db.in_transaction:
        raise RuntimeError("outside a transaction, masks would be committed")
    column = QUOTING[table]
    starts: dict[int, bytes] = {}  # of each masked text
    chosen = db.execute(f"SELECT id FROM {table} WHERE {where} ORDER BY +id", values).fetchall()
    for row in sorted(_within_reach(db, table, [row for (row,) in chosen])):
        with db.blobopen(table, column, row) as text:  # it writes in place
            starts[row] = text.read(PAGE)
            text.seek(0)
            text.write(_MASK * len(starts[row]))
    yield
    for row, start in starts.items():
        if _has_text(db, table, row):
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


def _within_reach(db: Connection, table: str, chosen: list[int]) -> set[int]:
    """The rows with text that are among the chosen, or may be on a page near one of them."""
    found, stops = {row for row in chosen if _has_text(db, table, row)}, set(chosen)
    rows = f"SELECT id, typeof({QUOTING[table]}) = 'text' FROM {table}"
    for start, side in product(chosen, ["> ? ORDER BY id", "< ? ORDER BY id DESC"]):
        distance = 0  # in bytes, and never more than it really is
        with closing(db.execute(f"{rows} WHERE id {side}", [start])) as beside:
            for row, has_text in beside:
                if row in stops or distance > REACH:  # a chosen row has a walk of its own
                    break
                distance += LEAST_ROW
                if has_text:
                    found.add(row)
                    distance += _least_inline(db, table, row)
    return found


def _has_text(db: Connection, table: str, row: int) -> bool:
    query = f"SELECT 1 FROM {table} WHERE id = ? AND typeof({QUOTING[table]}) = 'text'"
    return bool(db.execute(query, [row]).fetchone())


def _least_inline(db: Connection, table: str, row: int) -> int:
    """How much of a row's text is surely in the row's own page."""
    with db.blobopen(table, QUOTING[table], row, readonly=True) as text:  # it reads none of it
        return len(text) if len(text) <= SURELY_INLINE else LEAST_INLINE
