"""The queries that find a conversation by its history."""

from __future__ import annotations

import secrets
from collections.abc import Iterator, Sequence

from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import Connection
from windowkeeper.ledger.messages import CURRENT

NEWEST = 1000  # of the ids with one prefix; an application may open every call with the same word


def ending_within(
    db: Connection, prefix: str, likely: str | None, history: Sequence[bytes], text: bytes
) -> Iterator[str]:
    """The ids with this prefix whose last message has its place in the history.

    The longest come first, and then those that have had this `text` in their preamble.
    """
    found = db.execute(
        "SELECT name, total, (SELECT digest FROM messages WHERE conversation_id = c.id"
        f" AND superseded = {CURRENT} ORDER BY position DESC LIMIT 1) FROM conversations c"
        " WHERE total BETWEEN 1 AND :total"
        " AND name IN (SELECT :likely WHERE instr(:likely, :prefix) = 1"
        " UNION SELECT * FROM (SELECT name FROM conversations"
        f" WHERE name > :prefix AND name < :prefix || '~' ORDER BY name DESC LIMIT {NEWEST}))"
        " ORDER BY total DESC, EXISTS (SELECT 1 FROM preambles"
        " WHERE conversation_id = c.id AND digest = :text) DESC, id DESC",
        {"prefix": prefix, "likely": likely, "total": len(history), "text": text},
    ).fetchall()
    return (name for name, total, last in found if history[total - 1] == last)


def new_id(db: Connection, prefix: str) -> str:
    """It sorts behind the earlier ones."""
    (newest,) = db.execute("SELECT coalesce(max(id), 0) FROM conversations").fetchone()
    return f"{prefix}{newest:06x}{secrets.token_hex(2)}"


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


def preamble_digests(db: Connection, row: Row) -> list[bytes]:
    query = "SELECT digest FROM json_each(?) JOIN preambles p ON p.id = value ORDER BY key"
    return [digest for (digest,) in db.execute(query, [row.preamble or "[]"])]
