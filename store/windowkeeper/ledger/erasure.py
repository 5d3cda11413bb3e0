"""The only code that removes what was said: `forget`, and `retention="discard"`."""

from __future__ import annotations

import json
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from windowkeeper.ledger import bodies
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import Connection
from windowkeeper.window.window import Window

_LISTED = "(SELECT value FROM json_each(?2))"


def forget(db: Connection, home: Path, row: Row) -> None:
    # Files first: they can be rebuilt if the transaction fails, but not found once it succeeds.
    with suppress(FileNotFoundError):
        shutil.rmtree(home / str(row.id))
    db.execute("DELETE FROM conversations WHERE id = ?", [row.id])


def discard(db: Connection, row: Row, window: Window, dropped: Collection[int]) -> None:
    """Erases the dropped parts, and any that were archived before `discard` was chosen."""
    numbers = set(dropped)
    files = db.execute("SELECT name, parts FROM originals WHERE conversation_id = ?", [row.id])
    doomed = set()
    for name, parts in files.fetchall():
        if gone := set(json.loads(parts)) - window.by_number.keys():
            numbers |= gone
            doomed.add(name)
    for name in doomed:
        Path(window.folder, name).unlink(missing_ok=True)
    owned = "conversation_id = ?1"
    names, parts = [row.id, json.dumps(list(doomed))], [row.id, json.dumps(list(numbers))]
    db.execute(f"DELETE FROM originals WHERE {owned} AND name IN {_LISTED}", names)
    db.execute(f"DELETE FROM edits WHERE {owned} AND part IN {_LISTED}", parts)
    if doomed:
        blank = "arguments = NULL, file = NULL, first_line = NULL, last_line = NULL"
        db.execute(f"UPDATE losses SET {blank} WHERE {owned} AND part IN {_LISTED}", parts)
    db.execute("UPDATE conversations SET title = NULL WHERE id = ?", [row.id])
    holders = f"SELECT DISTINCT message_id FROM parts WHERE {owned} AND number IN {_LISTED}"
    for (message_id,) in db.execute(holders, parts).fetchall():
        _erase_message(db, row, window, message_id)


def _erase_message(db: Connection, row: Row, window: Window, message_id: int) -> None:
    query = "SELECT body, has_bytes, first_part, digest FROM messages WHERE id = ?"
    body, has_bytes, first_part, digest = db.execute(query, [message_id]).fetchone()
    if body is None:
        return
    message = bodies.decode(bodies.Body(body, has_bytes))
    members = db.execute(
        "SELECT block, number FROM parts WHERE conversation_id = ? AND number >= ?"
        " AND message_id = ? ORDER BY block",
        [row.id, first_part, message_id],
    ).fetchall()
    # The user's words may share a message with the results that left.
    staying = [(block, number) for block, number in members if number in window.by_number]
    rest = window.format.select(message, [block for block, _ in staying]) if staying else None
    db.execute(
        "UPDATE messages SET body = ? WHERE id = ?", [rest and bodies.encode(rest).json, message_id]
    )
    for block, (_, number) in enumerate(staying):
        db.execute(
            "UPDATE parts SET block = ? WHERE conversation_id = ? AND number = ?",
            [block, row.id, number],
        )
    copies = "conversation_id = ? AND superseded = 1 AND digest = ?"
    db.execute(f"UPDATE messages SET body = NULL WHERE {copies}", [row.id, digest])
