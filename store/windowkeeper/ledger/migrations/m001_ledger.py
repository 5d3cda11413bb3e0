"""Store format 1. It is released, so it never changes."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlite_utils import Database

OWNER = "conversation_id INTEGER NOT NULL REFERENCES conversations (id) ON DELETE CASCADE"

# Large columns come last, so that reading the others never walks their overflow pages.
TABLES = [
    "CREATE TABLE homes (path TEXT PRIMARY KEY)",  # markers outlive a move of the home
    """CREATE TABLE conversations (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        name TEXT NOT NULL UNIQUE,
        created_at TEXT NOT NULL,
        updated_at TEXT NOT NULL,
        format TEXT,
        project TEXT,
        host TEXT,
        policy TEXT,
        total INTEGER NOT NULL DEFAULT 0,
        tokens INTEGER NOT NULL DEFAULT 0,
        iteration INTEGER NOT NULL DEFAULT 0,
        last_part INTEGER NOT NULL DEFAULT 0,
        marks INTEGER NOT NULL DEFAULT 0,
        calibration TEXT,
        window_id INTEGER,
        settled TEXT,
        version INTEGER NOT NULL DEFAULT 0,
        indexed_part INTEGER NOT NULL DEFAULT 0
    )""",
    "CREATE INDEX conversations_by_time ON conversations (updated_at)",
    # Not a column above: those rows grow and move, and a move can leave a copy in the old page.
    f"CREATE TABLE titles (id INTEGER PRIMARY KEY, {OWNER} UNIQUE, text TEXT)",
    f"""CREATE TABLE messages (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        {OWNER},
        position INTEGER NOT NULL,
        superseded INTEGER NOT NULL DEFAULT 0,
        created_at REAL NOT NULL,
        iteration INTEGER NOT NULL,
        tokens INTEGER NOT NULL,
        window_tokens INTEGER,
        measured_tokens INTEGER,
        first_part INTEGER NOT NULL,
        has_bytes INTEGER NOT NULL,
        crc INTEGER,
        digest BLOB NOT NULL,
        body TEXT
    )""",
    "CREATE INDEX messages_by_position ON messages (conversation_id, superseded, position)",
    f"""CREATE TABLE parts (
        {OWNER},
        number INTEGER NOT NULL,
        message_id INTEGER NOT NULL,
        block INTEGER,  -- NULL once erased
        kind TEXT NOT NULL,
        call_id TEXT,
        tokens INTEGER NOT NULL,
        turn INTEGER NOT NULL,
        anchor INTEGER NOT NULL,
        call INTEGER,
        bond INTEGER,
        tool TEXT,
        PRIMARY KEY (conversation_id, number)
    ) WITHOUT ROWID""",
    f"""CREATE TABLE windows (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        {OWNER},
        last_part INTEGER NOT NULL,
        layout TEXT NOT NULL
    )""",
    "CREATE INDEX windows_by_conversation ON windows (conversation_id)",
    f"""CREATE TABLE edits (
        id INTEGER PRIMARY KEY,
        {OWNER},
        part INTEGER NOT NULL,
        window_id INTEGER NOT NULL,
        tokens INTEGER NOT NULL,
        keeps_media INTEGER NOT NULL,
        crc INTEGER,
        sources TEXT NOT NULL,
        text TEXT NOT NULL
    )""",
    "CREATE INDEX edits_by_part ON edits (conversation_id, part, window_id)",
    f"""CREATE TABLE originals (
        {OWNER},
        name TEXT NOT NULL,
        last_line INTEGER NOT NULL,
        first_line INTEGER NOT NULL,
        start INTEGER NOT NULL,
        size INTEGER NOT NULL,
        crc INTEGER NOT NULL,
        window_id INTEGER NOT NULL,
        parts TEXT NOT NULL,
        folder TEXT NOT NULL,
        PRIMARY KEY (conversation_id, name, last_line)
    ) WITHOUT ROWID""",
    f"""CREATE TABLE window_records (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        conversation TEXT NOT NULL,
        created_at TEXT NOT NULL,
        strategy TEXT NOT NULL,
        policy TEXT NOT NULL,
        iteration INTEGER NOT NULL,
        budget_tokens INTEGER,
        measured_tokens INTEGER,
        tokens_before INTEGER NOT NULL,
        tokens_after INTEGER NOT NULL,
        chars_before INTEGER NOT NULL,
        chars_after INTEGER NOT NULL,
        removed_message_count INTEGER NOT NULL,
        elided_result_count INTEGER NOT NULL,
        dropped_observations TEXT NOT NULL,
        elided_observations TEXT NOT NULL,
        refusals TEXT NOT NULL,
        pinned TEXT NOT NULL,
        stood_down INTEGER NOT NULL,
        cache_tokens_rewritten INTEGER NOT NULL,
        summary TEXT,
        note TEXT,
        {OWNER},
        window_id INTEGER NOT NULL
    )""",
    "CREATE INDEX records_by_conversation ON window_records (conversation_id)",
    f"""CREATE TABLE losses (
        id INTEGER PRIMARY KEY,
        {OWNER},
        record_id INTEGER,
        part INTEGER NOT NULL,
        how TEXT NOT NULL,
        tool TEXT,
        call TEXT,
        tokens INTEGER NOT NULL,
        file TEXT,
        first_line INTEGER,
        last_line INTEGER,
        arguments TEXT
    )""",
    "CREATE INDEX losses_by_record ON losses (conversation_id, record_id)",
    """CREATE TABLE search_stretches (
        id INTEGER PRIMARY KEY,
        conversation_id INTEGER NOT NULL,
        first_part INTEGER NOT NULL,
        last_part INTEGER NOT NULL
    )""",
    """CREATE VIRTUAL TABLE search_trigrams USING fts5 (
        words, content='', columnsize=0, detail=none, tokenize='trigram case_sensitive 1'
    )""",
]

# People write queries on these, so their names and columns stay: see docs/queries.md.
VIEWS = [
    """CREATE VIEW lost_results AS
        SELECT r.conversation, r.id AS record, r.created_at, r.iteration,
            l.tool, l.call, l.arguments, l.how, l.tokens
        FROM losses l JOIN window_records r ON r.id = l.record_id
        WHERE l.id IN (SELECT max(id) FROM losses GROUP BY conversation_id, part)""",
    """CREATE VIEW lost_results_by_tool AS
        SELECT tool, count(*) AS results, sum(how = 'dropped') AS dropped,
            sum(how = 'elided') AS elided, sum(tokens) AS tokens
        FROM lost_results WHERE tool IS NOT NULL GROUP BY tool""",
    """CREATE VIEW held_turns AS
        SELECT r.conversation, r.id AS record, r.created_at,
            json_extract(value, '$.hold') AS hold, json_extract(value, '$.turns') AS turns
        FROM window_records r, json_each(r.refusals)""",
    """CREATE VIEW savings_by_day AS
        SELECT date(created_at) AS day, count(*) AS records,
            sum(tokens_before - tokens_after) AS tokens_removed,
            sum(cache_tokens_rewritten) AS cache_tokens_rewritten
        FROM window_records GROUP BY day""",
    """CREATE VIEW model_calls AS
        SELECT c.name AS conversation, m.iteration,
            strftime('%Y-%m-%dT%H:%M:%fZ', m.created_at, 'unixepoch') AS created_at,
            m.window_tokens, m.measured_tokens
        FROM conversations c JOIN messages m ON m.conversation_id = c.id
        WHERE m.superseded = 0 AND m.window_tokens IS NOT NULL""",
]


def m001_ledger(db: Database) -> None:
    for statement in TABLES + VIEWS:
        db.execute(statement)
