"""The `conversations` table: one row each, with the counters that a step needs."""

from __future__ import annotations

import json
import secrets
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, NamedTuple

from windowkeeper.errors import NotFoundError
from windowkeeper.ledger.database import Connection, timestamp

# Who makes its windows: we do; a host does, and we follow; a host did, and this is a copy of its
# saved session; or we are shown only its results.
Kind = Literal["managed", "followed", "saved", "results"]
SALT_DIGITS = 6  # two tokens in each marker


@dataclass(frozen=True, slots=True)
class Row:
    id: int
    name: str
    salt: str  # random digits that end its folder's name; none if store format 1 made it
    created_at: str
    updated_at: str
    format: str | None
    title: str | None
    project: str | None
    host: str | None
    kind: Kind
    session: str | None  # the host's own id
    agent: str | None  # set for a subagent of that session
    policy: str | None  # JSON
    total: int  # messages, less the superseded ones
    history_tokens: int  # of those messages
    history_version: int  # rises when they change
    tokens: int  # of the window
    preamble: str | None  # JSON: the ids of its texts
    iteration: int
    last_part: int
    marks: int  # the most cache marks that one call brought
    calibration: str | None  # JSON
    window_id: int | None  # the latest stored layout
    settled: str | None  # what the latest record decided on, until more messages come
    version: int  # rises with every change, so that a process knows when its copy is stale

    @property
    def options(self) -> dict[str, Any]:
        """Of the remembered policy."""
        options: dict[str, Any] = json.loads(self.policy or "{}")
        return options


# A title quotes the user. SQLite leaves stale copies of rows that grow, so it has its own table.
_TITLE = "(SELECT text FROM titles WHERE conversation_id = conversations.id)"
_COLUMNS = [_TITLE if field.name == "title" else field.name for field in fields(Row)]
_SELECT = f"SELECT {', '.join(_COLUMNS)} FROM conversations"


def find(db: Connection, name: str) -> Row | None:
    found = db.execute(f"{_SELECT} WHERE name = ?", [name]).fetchone()
    return Row(*found) if found else None


def find_by_number(db: Connection, number: int) -> Row | None:
    found = db.execute(f"{_SELECT} WHERE id = ?", [number]).fetchone()
    return Row(*found) if found else None


def require(db: Connection, name: str) -> Row:
    if row := find(db, name):
        return row
    # It names no other: a service may pass this error on to one of its many users.
    raise NotFoundError(f"there is no conversation {name!r:.200}")


def newest(db: Connection, limit: int, before: tuple[str, int] = ("~", 0)) -> list[Row]:
    order = "WHERE (updated_at, id) < (?, ?) ORDER BY updated_at DESC, id DESC LIMIT ?"
    return [Row(*found) for found in db.execute(f"{_SELECT} {order}", [*before, limit])]


class Brief(NamedTuple):
    """What tells whose conversation it is. It is light enough to read for a whole store."""

    name: str
    host: str | None
    session: str | None
    agent: str | None
    kind: Kind
    active_at: str

    @property
    def family(self) -> tuple[str | None, ...]:
        """What a session's conversations share, its subagents' too."""
        return self.host, self.session or self.name


# A saved session was last active when its last message was said, and not when it was imported.
_BRIEFS = """
    SELECT name, host, session, agent, kind, coalesce(CASE WHEN kind = 'saved' THEN (
        SELECT strftime('%Y-%m-%dT%H:%M:%fZ', m.created_at, 'unixepoch') FROM messages m
        WHERE conversation_id = c.id AND superseded = 0 ORDER BY position DESC LIMIT 1
    ) END, updated_at) AS active_at FROM conversations c
    WHERE {} ORDER BY active_at DESC, id DESC"""


def briefs(db: Connection, project: str | None = None) -> list[Brief]:
    """Of one project or of all, the most recently active first."""
    found = db.execute(_BRIEFS.format("?1 IS NULL OR project = ?1"), [project])
    return list(map(Brief._make, found))


def starting_with(db: Connection, start: str) -> list[Brief]:
    """Those whose id starts so, or whose host's own id for the session or subagent does."""
    # A range can use an index. No text has the byte FF.
    ranges = [f"({c} >= ?1 AND {c} < ?1 || x'FF')" for c in ("name", "session", "agent")]
    return list(map(Brief._make, db.execute(_BRIEFS.format(" OR ".join(ranges)), [start])))


def first_user_parts(db: Connection, row: Row, limit: int) -> list[int]:
    """The first texts that were said in the user's name, less any that were erased."""
    found = db.execute(
        "SELECT number FROM parts p JOIN messages m ON m.id = message_id"
        " WHERE p.conversation_id = ? AND kind = 'user' AND block IS NOT NULL AND NOT superseded"
        " ORDER BY number LIMIT ?",
        [row.id, limit],
    )
    return [number for (number,) in found]


def idle_since(db: Connection, seconds: float) -> list[Row]:
    found = db.execute(f"{_SELECT} WHERE updated_at < ?", [timestamp(max(0, seconds))])
    return [Row(*columns) for columns in found]


def create(db: Connection, name: str, now: float) -> Row:
    db.execute(
        "INSERT INTO conversations (name, salt, created_at, updated_at) VALUES (?1, ?2, ?3, ?3)",
        [name, f"{secrets.randbelow(10**SALT_DIGITS):0{SALT_DIGITS}}", timestamp(now)],
    )
    return require(db, name)


def save(db: Connection, row: Row) -> Row:
    fixed = ("id", "name", "salt", "created_at", "version")
    return update(
        db, row, **{f.name: getattr(row, f.name) for f in fields(Row) if f.name not in fixed}
    )


def update(db: Connection, row: Row, **changes: Any) -> Row:
    changes["version"] = row.version + 1
    values = dict(changes)
    if title := values.pop("title", None):
        insert = "INSERT OR IGNORE INTO titles (conversation_id, text) VALUES (?, ?)"
        db.execute(insert, [row.id, title])
    columns = ", ".join(f"{column} = ?" for column in values)
    db.execute(f"UPDATE conversations SET {columns} WHERE id = ?", [*values.values(), row.id])
    return replace(row, **changes)
