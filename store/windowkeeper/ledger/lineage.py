"""The queries that find a conversation by its history."""

from __future__ import annotations

from collections.abc import Sequence

from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import Connection
from windowkeeper.ledger.messages import CURRENT


def ending_within(db: Connection, prefix: str, digests: Sequence[bytes]) -> list[str]:
    """The ids with this prefix whose last message has its place in `digests`, the longest first."""
    found = db.execute(
        "SELECT name, total, (SELECT digest FROM messages WHERE conversation_id = c.id"
        f" AND superseded = {CURRENT} ORDER BY position DESC LIMIT 1) FROM conversations c"
        " WHERE name > ?1 AND name < ?1 || '~' AND total BETWEEN 1 AND ?2 ORDER BY total DESC, id",
        [prefix, len(digests)],
    )
    return [name for name, total, last in found if digests[total - 1] == last]


def first_digest(db: Connection, row: Row) -> bytes:
    found = db.execute(
        "SELECT digest FROM messages WHERE conversation_id = ? AND superseded = ?"
        " ORDER BY position LIMIT 1",
        [row.id, CURRENT],
    ).fetchone()
    return bytes(found[0]) if found else b""


def preamble_texts(db: Connection, row: Row) -> list[str]:
    query = "SELECT body FROM preambles WHERE id IN (SELECT value FROM json_each(?))"
    return [text for (text,) in db.execute(query, [row.preamble or "[]"])]


def rename(db: Connection, row: Row, name: str) -> None:
    update = "UPDATE conversations SET name = ?, version = version + 1 WHERE id = ?"
    db.execute(update, [name, row.id])
