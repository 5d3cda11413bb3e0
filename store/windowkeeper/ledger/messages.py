"""The `messages` and `parts` tables: everything that was said, and the facts about it."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from windowkeeper.errors import NotFoundError
from windowkeeper.formats import format_named
from windowkeeper.formats.base import Message
from windowkeeper.hosts import host_named
from windowkeeper.ledger import bodies
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import Connection, damaged
from windowkeeper.window.pieces import Entry, Piece

_CURRENT = "conversation_id = ? AND superseded = 0"
_BODY = "body, has_bytes, crc, position"
ERASED = 'that text was erased under retention="discard"'


@dataclass(frozen=True, slots=True)
class NewMessage:
    position: int
    body: bodies.Body
    digest: bytes
    created_at: float
    iteration: int
    tokens: int
    first_part: int
    pieces: Sequence[Piece]
    # On the first message of a model step: the window that it answered, by our count and theirs.
    window_tokens: int | None
    measured_tokens: int | None = None


def insert(db: Connection, conversation: int, new: NewMessage) -> None:
    message_id = db.execute(
        "INSERT INTO messages (conversation_id, position, created_at, iteration, tokens,"
        " window_tokens, measured_tokens, first_part, digest, body, has_bytes, crc)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [
            *(conversation, new.position, new.created_at, new.iteration, new.tokens),
            *(new.window_tokens, new.measured_tokens, new.first_part, new.digest, *new.body),
            bodies.checksum(new.body.json),
        ],
    ).lastrowid
    db.executemany(
        "INSERT INTO parts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [
            (
                *(conversation, p.number, message_id, p.index, p.part.kind, p.part.call_id),
                *(p.tokens, p.turn, p.anchor, p.call, p.bond, p.tool),
            )
            for p in new.pieces
        ],
    )


def digests(db: Connection, conversation: int, start: int, count: int) -> list[bytes]:
    query = (
        f"SELECT digest FROM messages WHERE {_CURRENT} AND position >= ? ORDER BY position LIMIT ?"
    )
    return [digest for (digest,) in db.execute(query, [conversation, start, count])]


def supersede(db: Connection, conversation: int, position: int) -> tuple[int, int]:
    """Sets aside the messages from here on. Returns their first part, and the calls before."""
    at = f"FROM messages WHERE {_CURRENT} AND position = ?"
    (first_part,) = db.execute(f"SELECT first_part {at}", [conversation, position]).fetchone()
    before = db.execute(f"SELECT iteration {at}", [conversation, position - 1]).fetchone()
    update = f"UPDATE messages SET superseded = 1 WHERE {_CURRENT} AND position >= ?"
    db.execute(update, [conversation, position])
    return first_part, before[0] if before else 0


def current_parts(db: Connection, conversation: int) -> list[tuple[int, str, bool]]:
    """The number and kind of every part that no rewind set aside, and whether it is erased."""
    return db.execute(
        "SELECT number, kind, block IS NULL FROM parts JOIN messages m ON m.id = message_id"
        " WHERE parts.conversation_id = ? AND NOT superseded ORDER BY number",
        [conversation],
    ).fetchall()


def export(db: Connection, conversation: int) -> Iterator[Message]:
    query = f"SELECT {_BODY} FROM messages WHERE {_CURRENT} ORDER BY position"
    stored = db.execute(query, [conversation])
    return (bodies.decode(_body(*columns)) for columns in stored if columns[0] is not None)


def lifetime(db: Connection, conversation: int) -> tuple[float, float] | None:
    """The times of its first and last messages, or None if it has none."""
    query = f"SELECT created_at FROM messages WHERE {_CURRENT} ORDER BY position"
    first = db.execute(f"{query} LIMIT 1", [conversation]).fetchone()
    last = db.execute(f"{query} DESC LIMIT 1", [conversation]).fetchone()
    return (first[0], last[0]) if first else None


def name_of_call(db: Connection, conversation: int, call_id: str) -> str | None:
    found = db.execute(
        "SELECT tool FROM parts WHERE conversation_id = ? AND kind = 'call' AND call_id = ?"
        " ORDER BY number DESC LIMIT 1",
        [conversation, call_id],
    ).fetchone()
    return found[0] if found else None


def load_pieces(
    db: Connection, row: Row, numbers: Iterable[int], known: Mapping[int, Piece] | None = None
) -> list[Piece]:
    """These pieces, in sending order. Those that are `known` keep their analysis."""
    known, wanted = known or {}, set(numbers)
    rows = db.execute(
        "SELECT message_id, block, number, tokens, turn, anchor, call, bond, tool FROM parts"
        " WHERE conversation_id = ? AND number IN (SELECT value FROM json_each(?)) ORDER BY number",
        [row.id, json.dumps(list(wanted))],
    ).fetchall()
    if len(rows) != len(wanted):
        raise damaged("the list of a conversation's parts")
    if any(block is None for _, block, *_ in rows):
        raise NotFoundError(ERASED)
    pieces: list[Piece] = []
    for message_id, group in groupby(rows, key=lambda columns: columns[0]):
        parts = [columns[1:] for columns in group]
        if all(part[1] in known for part in parts):
            pieces += [known[part[1]] for part in parts]
        else:
            entry = _entry(db, row, message_id)
            pieces += [Piece(entry, *part) for part in parts]
    return sorted((p for p in pieces if p.part.kind != "blank"), key=lambda piece: piece.order)


def _entry(db: Connection, row: Row, message_id: int) -> Entry:
    query = f"SELECT created_at, {_BODY} FROM messages WHERE id = ?"
    if not (found := db.execute(query, [message_id]).fetchone()):
        raise damaged("the list of a conversation's messages")
    created_at, *columns = found
    if columns[0] is None:
        raise NotFoundError(ERASED)
    message = bodies.sendable(_body(*columns))
    parts = format_named(row.format).read(message)
    return Entry(message, host_named(row.host).marked(parts), created_at)


def _body(text: str, has_bytes: bool, crc: int | None, position: int) -> bodies.Body:
    return bodies.Body(bodies.verified(text, crc, f"message {position}"), has_bytes)
