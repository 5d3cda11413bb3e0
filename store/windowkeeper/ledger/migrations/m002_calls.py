"""Store format 2, continued: a row for each model call, made from format 1's messages."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from sqlite_utils import Database

SCHEMA = [
    """CREATE TABLE calls (
        conversation_id INTEGER NOT NULL REFERENCES conversations (id) ON DELETE CASCADE,
        history_version INTEGER NOT NULL,
        last_part INTEGER NOT NULL,
        iteration INTEGER NOT NULL,
        created_at REAL NOT NULL,
        source TEXT NOT NULL,
        format TEXT,
        preamble TEXT,
        window_id INTEGER,
        window_tokens INTEGER NOT NULL,
        estimated_tokens INTEGER NOT NULL,
        budget_tokens INTEGER,
        whole_tokens INTEGER NOT NULL,
        measured_tokens INTEGER,
        PRIMARY KEY (conversation_id, history_version, last_part)
    ) WITHOUT ROWID""",
    "DROP VIEW model_calls",
    """CREATE VIEW model_calls AS
        SELECT c.name AS conversation, k.iteration,
            strftime('%Y-%m-%dT%H:%M:%fZ', k.created_at, 'unixepoch') AS created_at,
            k.window_tokens, k.measured_tokens, k.whole_tokens, k.source
        FROM conversations c JOIN calls k ON k.conversation_id = c.id""",
]


class Message(NamedTuple):
    id: int
    position: int
    created_at: float
    iteration: int
    tokens: int
    first_part: int
    window_tokens: int | None  # set if a model step begins with it
    measured_tokens: int | None


def add_calls(db: Database) -> None:
    for statement in SCHEMA:
        db.execute(statement)
    query = "SELECT id, kind, format FROM conversations WHERE kind != 'results'"
    for conversation, kind, format in db.execute(query).fetchall():
        for call in list(_calls(db, conversation)):
            call |= {"conversation_id": conversation, "format": format}
            call |= {"source": "history"} if kind == "saved" else {}
            marks = ", ".join(f":{column}" for column in call)
            db.execute(f"INSERT INTO calls ({', '.join(call)}) VALUES ({marks})", call)


def _calls(db: Database, conversation: int) -> Iterator[dict[str, Any]]:
    """Goes through the history again. Messages that were stored at one time came in one batch."""
    owned = "WHERE conversation_id = ? ORDER BY id"
    said = db.execute(f"SELECT {', '.join(Message._fields)} FROM messages {owned}", [conversation])
    windows = db.execute(f"SELECT last_part, id FROM windows {owned}", [conversation]).fetchall()
    history: list[Message] = []
    version = whole = 0
    for _, group in groupby(map(Message._make, said.fetchall()), lambda one: one.created_at):
        is_first, rewinds = not history, False
        for message in group:
            while history and history[-1].position >= message.position:
                gone, rewinds = history.pop(), True
                whole -= gone.tokens
                db.execute("UPDATE messages SET left_after = ? WHERE id = ?", [version, gone.id])
            if message.window_tokens is not None:
                version += 1
                # A rewind stored its window after the batch.
                so_far = windows[: bisect_left(windows, (message.first_part,)) + rewinds]
                yield {
                    "history_version": version,
                    "last_part": message.first_part - 1,
                    "iteration": message.iteration,
                    "created_at": message.created_at,
                    "source": "history" if is_first or rewinds else "step",
                    "window_id": so_far[-1][1] if so_far else None,
                    "window_tokens": message.window_tokens,
                    "estimated_tokens": message.measured_tokens or message.window_tokens,
                    "whole_tokens": whole,
                    "measured_tokens": message.measured_tokens,
                }
            history.append(message)
            whole += message.tokens
    update = "UPDATE conversations SET history_version = ? WHERE id = ?"
    db.execute(update, [version + 1, conversation])
