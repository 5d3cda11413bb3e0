"""Store format 2."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlite_utils import Database

# Format 1 left these facts to be read from ids, notes and the names of strategies.
FACTS = [
    """UPDATE conversations SET kind = CASE
        WHEN id IN (SELECT conversation_id FROM window_records WHERE strategy = 'shorten_result')
            OR (host IS NOT NULL AND policy IS NULL AND NOT EXISTS (
                SELECT 1 FROM parts WHERE conversation_id = id AND kind IN ('user', 'system')))
            THEN 'results'
        WHEN host = 'claude-code' AND name GLOB '*:live' THEN 'followed'
        WHEN host IN ('claude-code', 'codex', 'gemini') THEN 'saved'
        ELSE 'managed' END""",
    """UPDATE window_records SET replaces_preview = 1
        WHERE note = 'the host would have shown only a preview'""",
]


def m002_requests(db: Database) -> None:
    db.table("_sqlite_migrations").drop(ignore=True)
    db.table("conversations").add_column("kind", str, not_null_default="managed")
    db.table("window_records").add_column("replaces_preview", int, not_null_default=0)
    for statement in FACTS:
        db.execute(statement)
