"""The `preambles` table: each distinct system prompt and list of tools, once."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Protocol

from windowkeeper.ledger import bodies
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import Connection, damaged
from windowkeeper.window.preamble import Preamble


class Text(Protocol):
    """Its body and its tokens are asked for only if it is new."""

    @property
    def is_message(self) -> bool: ...
    @property
    def digest(self) -> bytes: ...
    @property
    def body(self) -> bodies.Body: ...
    @property
    def tokens(self) -> int: ...


def save(db: Connection, conversation: int, text: Text) -> int:
    query = "SELECT id FROM preambles WHERE conversation_id = ? AND digest = ?"
    if found := db.execute(query, [conversation, text.digest]).fetchone():
        return int(found[0])
    body = text.body
    added = db.execute(
        "INSERT INTO preambles (conversation_id, digest, is_message, tokens, crc, body, has_bytes)"
        " VALUES (?, ?, ?, ?, ?, ?, ?)",
        [
            conversation,
            text.digest,
            text.is_message,
            text.tokens,
            bodies.checksum(body.json),
            *body,
        ],
    )
    return added.lastrowid or 0


def current(db: Connection, row: Row, exact: bool = False) -> Preamble:
    return load(db, json.loads(row.preamble or "[]"), exact)


def load(db: Connection, ids: Iterable[int], exact: bool = False) -> Preamble:
    """`exact` keeps lone surrogates."""
    ids, digests, messages, total = tuple(ids), [], [], 0
    for text_id in ids:
        found = db.execute(
            "SELECT digest, tokens, crc, has_bytes, iif(is_message, body, NULL) FROM preambles"
            " WHERE id = ?",
            [text_id],
        ).fetchone()
        if not found:
            raise damaged("the list of a conversation's system prompts")
        digest, tokens, crc, has_bytes, body = found
        digests.append(digest)
        total += tokens
        if body is not None:
            stored = bodies.Body(bodies.verified(body, crc, "a system prompt"), has_bytes)
            messages.append(bodies.decode(stored) if exact else bodies.sendable(stored))
    return Preamble(ids, tuple(digests), tuple(messages), total)
