"""The `window_records` table."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from typing import Any

from windowkeeper.errors import NotFoundError
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import Connection, timestamp
from windowkeeper.window.record import WindowRecord

COLUMNS = [field.name for field in fields(WindowRecord)]
JSON_COLUMNS = {
    "policy",
    "dropped_observations",
    "elided_observations",
    "refusals",
    "pinned",
    "summary",
}


@dataclass(frozen=True)
class Filter:
    conversation: int | None = None
    tool: str | None = None
    strategy: str | None = None
    hold: str | None = None
    since: str | None = None
    until: str | None = None
    below: int | None = None


_CONDITIONS = {
    "conversation": "conversation_id = :conversation",
    "tool": ":tool IN (SELECT value FROM json_each(dropped_observations)"
    " UNION ALL SELECT value FROM json_each(elided_observations))",
    "strategy": "strategy = :strategy",
    "hold": ":hold IN (SELECT json_extract(value, '$.hold') FROM json_each(refusals))",
    "since": "created_at >= :since",
    "until": "created_at < :until",
    "below": "id < :below",
}


def insert(
    db: Connection,
    row: Row,
    window_id: int,
    now: float,
    facts: Mapping[str, Any],
    replaces_preview: bool,
) -> WindowRecord:
    facts = {"conversation": row.name, "created_at": timestamp(now), **facts}
    values = {
        column: json.dumps(value) if column in JSON_COLUMNS and value is not None else value
        for column, value in facts.items()
    } | {"conversation_id": row.id, "window_id": window_id, "replaces_preview": replaces_preview}
    marks = ", ".join("?" * len(values))
    statement = f"INSERT INTO window_records ({', '.join(values)}) VALUES ({marks})"
    return WindowRecord(id=db.execute(statement, list(values.values())).lastrowid or 0, **facts)


def newest(db: Connection, wanted: Filter, limit: int) -> list[WindowRecord]:
    given = {name: value for name, value in vars(wanted).items() if value is not None}
    where = " AND ".join(["1", *(_CONDITIONS[name] for name in given)])
    query = f"SELECT {', '.join(COLUMNS)} FROM window_records WHERE {where} ORDER BY id DESC"
    return [_record(found) for found in db.execute(f"{query} LIMIT {limit:d}", given)]


def window_of(db: Connection, row: Row, record: int) -> int:
    query = "SELECT window_id FROM window_records WHERE id = ? AND conversation_id = ?"
    found = db.execute(query, [record, row.id]).fetchone() if 0 < record < 2**63 else None
    if not found:
        raise NotFoundError(f"conversation {row.name!r:.200} has no record {record}")
    return int(found[0])


def by_window(db: Connection, row: Row) -> dict[int, int]:
    """Each record's id, oldest first, by that of the window which it left."""
    query = "SELECT window_id, id FROM window_records WHERE conversation_id = ? ORDER BY id"
    return dict(db.execute(query, [row.id]).fetchall())


def calls_of(db: Connection, row: Row, parts: Collection[int]) -> dict[int, int]:
    """The model call that each of these parts came with."""
    found = db.execute(
        "SELECT number, iteration FROM parts p JOIN messages m ON m.id = message_id"
        " WHERE p.conversation_id = ? AND number IN (SELECT value FROM json_each(?))",
        [row.id, json.dumps(list(parts))],
    )
    return dict(found.fetchall())


def _record(found: tuple[Any, ...]) -> WindowRecord:
    values = dict(zip(COLUMNS, found, strict=True))
    values |= {column: json.loads(values[column] or "null") for column in JSON_COLUMNS}
    values["stood_down"] = bool(values["stood_down"])
    return WindowRecord(**values)
