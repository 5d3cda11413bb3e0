"""When a conversation took place, which tells whether a file is a later state of it."""

from __future__ import annotations

from windowkeeper.ledger.database import Connection


def lifetime(db: Connection, name: str) -> tuple[float, float] | None:
    """The times of its first and last messages, or None if it has none."""
    found = db.execute(
        "SELECT m.created_at FROM conversations c JOIN messages m ON m.conversation_id = c.id"
        " WHERE c.name = ? AND m.superseded = 0 AND m.position IN (0, c.total - 1)"
        " ORDER BY m.position",
        [name],
    ).fetchall()
    return (found[0][0], found[-1][0]) if found else None
