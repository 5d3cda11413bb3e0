"""Store format 2."""

from __future__ import annotations

from typing import TYPE_CHECKING

from windowkeeper.ledger.migrations.m002_calls import add_calls
from windowkeeper.ledger.migrations.m002_losses import add_to_losses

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
    """UPDATE conversations SET session = substr(name, length(host) + 2)
        WHERE host IN ('claude-code', 'codex', 'gemini') AND name GLOB host || ':?*'""",
    """UPDATE conversations SET session = substr(session, 1, length(session) - length(':live'))
        WHERE session GLOB '*:live'""",
    """UPDATE conversations SET session = substr(session, 1, instr(session, ':') - 1),
        agent = substr(session, instr(session, ':') + 1) WHERE session GLOB '*:*'""",
    # The copy that `compact FILE` stored, and a second import, have a suffix behind the UUID.
    """UPDATE conversations SET session = substr(session, 1, 36)
        WHERE session GLOB '????????-????-????-????-????????????-*'""",
    """UPDATE window_records SET replaces_preview = 1
        WHERE note = 'the host would have shown only a preview'""",
]
TOKENS = [
    """UPDATE conversations SET history_tokens = (SELECT coalesce(sum(tokens), 0) FROM messages
        WHERE conversation_id = conversations.id AND superseded = 0)""",
]
COLUMNS: dict[str, dict[str, type]] = {
    "conversations": {"preamble": str, "session": str, "agent": str},
    "messages": {
        "format": str,
        "moved_to": int,
        "left_after": int,
    },
    "parts": {"replaces": int},
    "windows": {"format": str},
    "window_records": {"reason": str},
}
# sqlite-utils can declare neither a cascade nor a partial index.
TABLES = [
    """CREATE TABLE preambles (
        id INTEGER PRIMARY KEY,
        conversation_id INTEGER NOT NULL REFERENCES conversations (id) ON DELETE CASCADE,
        digest BLOB NOT NULL,
        is_message INTEGER NOT NULL,
        tokens INTEGER NOT NULL,
        crc INTEGER NOT NULL,
        has_bytes INTEGER NOT NULL,
        body TEXT NOT NULL,
        UNIQUE (conversation_id, digest)
    )""",
    """CREATE INDEX superseded_by_digest ON messages (conversation_id, digest)
        WHERE superseded = 1 AND moved_to IS NULL""",
    "CREATE INDEX conversations_by_session ON conversations (session) WHERE session IS NOT NULL",
    "CREATE INDEX conversations_by_agent ON conversations (agent) WHERE agent IS NOT NULL",
    """CREATE TABLE erasures (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        asked BLOB,  -- a hash of the id that `forget` was given
        owes TEXT  -- NULL once it is finished
    )""",
    "CREATE INDEX pictures ON originals (conversation_id, name) WHERE name GLOB '[0-9]*-*'",
    # FTS5 cannot let go of one conversation's text. Searches build the new index as they come.
    "DROP TABLE search_trigrams",
    "DELETE FROM search_stretches",
    "UPDATE conversations SET indexed_part = 0",
    "CREATE TABLE search_bits (id INTEGER PRIMARY KEY, bits BLOB NOT NULL)",
    "CREATE INDEX stretches_by_conversation ON search_stretches (conversation_id)",
]


def m002_requests(db: Database) -> None:
    db.table("_sqlite_migrations").drop(ignore=True)
    for table, columns in COLUMNS.items():
        for name, kind in columns.items():
            db.table(table).add_column(name, kind)
    db.table("conversations").add_column("kind", str, not_null_default="managed")
    db.table("conversations").add_column("salt", str, not_null_default="")
    for name in ("history_tokens", "history_version"):
        db.table("conversations").add_column(name, int, not_null_default=0)
    db.table("window_records").add_column("replaces_preview", int, not_null_default=0)
    for statement in [*TABLES, *FACTS, *TOKENS]:
        db.execute(statement)
    add_calls(db)
    add_to_losses(db)
