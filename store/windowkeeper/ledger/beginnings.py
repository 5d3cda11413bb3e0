"""When a conversation began, which tells whether a file is the one that it was imported from."""

from __future__ import annotations

from windowkeeper.ledger.database import Connection


def began_at(db: Connection, name: str) -> float | None:
    """The time of its first message, or None if it has none."""
    found = db.execute(
        "SELECT m.created_at FROM messages m JOIN conversations c ON c.id = m.conversation_id"
        " WHERE c.name = ? AND m.superseded = 0 AND m.position = 0",
        [name],
    ).fetchone()
    return found[0] if found else None
