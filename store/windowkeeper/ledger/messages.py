"""The `messages` and `parts` tables: everything that was said, and the facts about it."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from windowkeeper.errors import NotFoundError
from windowkeeper.formats import format_named
from windowkeeper.formats.base import Message
from windowkeeper.hosts import host_named
from windowkeeper.ledger import bodies, moves
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import Connection, damaged
from windowkeeper.window.pieces import Entry, Piece

# The values of `superseded`. A history in another format is set aside until the caller returns.
CURRENT, SUPERSEDED, SET_ASIDE = range(3)
_CURRENT = f"conversation_id = ? AND superseded = {CURRENT}"
_SET_ASIDE = f"conversation_id = ? AND superseded = {SET_ASIDE}"
_BODY = "body, has_bytes, crc, position"
ERASED = 'that text was erased under retention="discard"'


class History(NamedTuple):
    """The messages that are not superseded, in order."""

    positions: list[int]
    digests: list[bytes]


class PartRow(NamedTuple):
    """The facts about a piece that need no reading of its message."""

    stored_as: int
    number: int
    kind: str
    is_erased: bool
    turn: int
    anchor: int
    bond: int | None
    tool: str | None


@dataclass(frozen=True, slots=True)
class NewMessage:
    entry: Entry
    body: bodies.Body
    digest: bytes
    iteration: int
    tokens: int
    first_part: int
    pieces: Sequence[Piece]


def insert(db: Connection, conversation: int, new: NewMessage) -> None:
    message_id = db.execute(
        "INSERT INTO messages (conversation_id, position, created_at, iteration, tokens,"
        " first_part, digest, body, has_bytes, crc) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [
            *(conversation, new.entry.position, new.entry.created_at, new.iteration, new.tokens),
            *(new.first_part, new.digest, *new.body, bodies.checksum(new.body.json)),
        ],
    ).lastrowid
    db.executemany(
        "INSERT INTO parts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [
            (
                *(conversation, p.stored_as, message_id, p.index, p.part.kind, p.part.call_id),
                *(p.tokens, p.turn, p.anchor, p.call, p.bond, p.tool, p.new_row and p.number),
            )
            for p in new.pieces
        ],
    )
    # A message that comes back is not stored twice: its superseded row now points to the new one.
    db.execute(
        "UPDATE messages INDEXED BY superseded_by_digest SET body = NULL, crc = NULL, moved_to = ?"
        f" WHERE conversation_id = ? AND digest = ? AND superseded = {SUPERSEDED}"
        " AND moved_to IS NULL AND body = ?",
        [message_id, conversation, new.digest, new.body.json],
    )


def insert_in_place(
    db: Connection,
    conversation: int,
    body: bodies.Body,
    digest: bytes,
    pieces: Sequence[Piece],
    growth: int,
) -> None:
    """Supersedes the message at the pieces' position, and stores theirs there."""
    entry = pieces[0].entry
    query = f"SELECT iteration, tokens FROM messages WHERE {_CURRENT} AND position = ?"
    iteration, tokens = db.execute(query, [conversation, entry.position]).fetchone()
    supersede(db, conversation, [entry.position])
    facts = (iteration, tokens + growth, pieces[0].stored_as, pieces)
    insert(db, conversation, NewMessage(entry, body, digest, *facts))


def history(db: Connection, conversation: int) -> History:
    query = f"SELECT position, digest FROM messages WHERE {_CURRENT} ORDER BY position"
    rows = db.execute(query, [conversation]).fetchall()
    return History([position for position, _ in rows], [digest for _, digest in rows])


def next_position(db: Connection, conversation: int) -> int:
    return _of_last(db, conversation, "position + 1")


def last_iteration(db: Connection, conversation: int) -> int:
    return _of_last(db, conversation, "iteration")


def _of_last(db: Connection, conversation: int, column: str) -> int:
    query = f"SELECT {column} FROM messages WHERE {_CURRENT} ORDER BY position DESC LIMIT 1"
    found = db.execute(query, [conversation]).fetchone()
    return int(found[0]) if found else 0


def supersede(db: Connection, conversation: int, positions: Sequence[int]) -> int:
    """Takes the messages at these positions out of the history. Returns their tokens."""
    chosen = f"{_CURRENT} AND position IN (SELECT value FROM json_each(?))"
    values = [conversation, json.dumps(positions)]
    (tokens,) = db.execute(f"SELECT total(tokens) FROM messages WHERE {chosen}", values).fetchone()
    with moves.masked(db, "messages", chosen, values):
        db.execute(
            f"UPDATE messages SET superseded = {SUPERSEDED}, left_after = (SELECT history_version"
            f" FROM conversations WHERE id = conversation_id) WHERE {chosen}",
            values,
        )
    return int(tokens)


def switch_format(db: Connection, conversation: int, old: str, new: str) -> tuple[int, int, int]:
    """Returns the messages, tokens and model calls of the history that was set aside in `new`."""
    # A message with no format of its own is read in the conversation's, which is about to change.
    name = "UPDATE messages SET format = ? WHERE conversation_id = ? AND format IS NULL"
    set_aside = f"UPDATE messages SET superseded = {SET_ASIDE} WHERE {_CURRENT}"
    take_up = f"UPDATE messages SET superseded = {CURRENT} WHERE {_SET_ASIDE} AND format = ?"
    with moves.masked(db, "messages", "conversation_id = ?", [conversation]):
        db.execute(name, [old, conversation])
        db.execute(set_aside, [conversation])
        db.execute(take_up, [conversation, new])
    query = f"SELECT count(*), total(tokens) FROM messages WHERE {_CURRENT}"
    total, tokens = db.execute(query, [conversation]).fetchone()
    return total, int(tokens), last_iteration(db, conversation)


def supersede_other_formats(db: Connection, conversation: int) -> None:
    """Gives up the histories that were set aside, so that they are never taken up again."""
    update = f"UPDATE messages SET superseded = {SUPERSEDED} WHERE {_SET_ASIDE}"
    with moves.masked(db, "messages", _SET_ASIDE, [conversation]):
        db.execute(update, [conversation])


def current_parts(db: Connection, conversation: int) -> list[PartRow]:
    """The parts of the history, in order."""
    found = db.execute(
        "SELECT number, coalesce(replaces, number), kind, block IS NULL, turn, anchor, bond, tool"
        " FROM parts JOIN messages m ON m.id = message_id"
        " WHERE parts.conversation_id = ? AND NOT superseded ORDER BY 2",
        [conversation],
    )
    return list(map(PartRow._make, found))


def parts_of(db: Connection, conversation: int, message_id: int, first_part: int) -> dict[int, int]:
    """A message's parts that are not erased: each one's row, and its place in the message."""
    blocks = {}
    for owner, number, block in db.execute(
        "SELECT message_id, number, block FROM parts WHERE conversation_id = ? AND number >= ?"
        " ORDER BY number",
        [conversation, first_part],
    ):
        if owner != message_id:
            break
        if block is not None:
            blocks[number] = block
    return blocks


def pieces_at(db: Connection, row: Row, position: int) -> list[Piece]:
    query = f"SELECT id, first_part FROM messages WHERE {_CURRENT} AND position = ?"
    found = db.execute(query, [row.id, position]).fetchone()
    return load_pieces(db, row, parts_of(db, row.id, *found))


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
    db: Connection, row: Row, parts: Iterable[int], known: Mapping[int, Piece] | None = None
) -> list[Piece]:
    """The pieces in these rows, in sending order. Those that are `known` keep their analysis."""
    known, wanted = known or {}, set(parts)
    rows = db.execute(
        "SELECT message_id, number, block, coalesce(replaces, number), tokens, turn, anchor, call,"
        " bond, tool, iif(replaces, number, NULL), kind FROM parts"
        " WHERE conversation_id = ? AND number IN (SELECT value FROM json_each(?)) ORDER BY number",
        [row.id, json.dumps(list(wanted))],
    ).fetchall()
    if len(rows) != len(wanted):
        raise damaged("the list of a conversation's parts")
    if any(block is None for _, _, block, *_ in rows):
        raise NotFoundError(ERASED)
    pieces: list[Piece] = []
    for message_id, group in groupby(rows, key=lambda columns: columns[0]):
        facts = {part: columns for _, part, *columns in group}
        if facts.keys() <= known.keys():
            pieces += [known[part] for part in facts]
        else:
            entry = _entry(db, row, message_id)
            for block, *columns, kind in facts.values():
                entry.parts[block] = entry.parts[block].as_stored(kind)
                pieces.append(Piece(entry, block, *columns))
    return sorted((p for p in pieces if p.part.kind != "blank"), key=lambda piece: piece.order)


def _entry(db: Connection, row: Row, message_id: int) -> Entry:
    query = f"SELECT created_at, format, moved_to, {_BODY} FROM messages WHERE id = ?"
    if not (found := db.execute(query, [message_id]).fetchone()):
        raise damaged("the list of a conversation's messages")
    created_at, format, moved_to, *body, position = found
    while moved_to:
        _, _, moved_to, *body, _ = db.execute(query, [moved_to]).fetchone()
    if body[0] is None:
        raise NotFoundError(ERASED)
    message = bodies.sendable(_body(*[*body, position]))
    parts = format_named(format or row.format).read(message)
    return Entry(message, host_named(row.host).marked(parts), created_at, position)


def _body(text: str, has_bytes: bool, crc: int | None, position: int) -> bodies.Body:
    return bodies.Body(bodies.verified(text, crc, f"message {position}"), has_bytes)
