"""What a conversation's prompts were made of, read without loading its messages."""

from __future__ import annotations

import json
import re
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from windowkeeper.formats.base import Kind
from windowkeeper.ledger import messages
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import Connection
from windowkeeper.window.pieces import Order
from windowkeeper.window.read_backs import is_read_back

_PARTS = "FROM parts p JOIN messages m ON m.id = p.message_id WHERE p.conversation_id = :id"


class PartFacts(NamedTuple):
    stored_as: int
    number: int
    anchor: int
    turn: int
    kind: Kind
    tool: str | None
    call: int | None  # the one that a result answers
    call_id: str | None
    tokens: int
    is_erased: bool
    message: int
    iteration: int
    format: str | None
    left_after: int | None  # the last version of the history that had it

    @property
    def order(self) -> Order:
        return self.anchor, self.number


def parts(db: Connection, row: Row) -> dict[int, PartFacts]:
    """All that the ledger has, superseded or not, by their rows."""
    found = db.execute(
        "SELECT number, coalesce(replaces, number), anchor, turn, kind, tool, call, call_id,"
        " p.tokens, block IS NULL, m.id, iteration, coalesce(format, :format), left_after"
        f" {_PARTS} AND kind != 'blank' ORDER BY number",
        {"id": row.id, "format": row.format},
    )
    return {columns[0]: PartFacts._make(columns) for columns in found}


def never_sent(db: Connection, row: Row) -> dict[int, int]:
    """What was cut from each result that the host would not have sent whole either."""
    found = db.execute(
        "SELECT part, r.tokens_before - r.tokens_after FROM window_records r"
        " JOIN losses l ON l.conversation_id = ?1 AND l.record_id = r.id AND l.how = 'elided'"
        " WHERE r.conversation_id = ?1 AND replaces_preview",
        [row.id],
    )
    return dict(found.fetchall())


def said_again(db: Connection, row: Row) -> dict[int, int]:
    """The tokens of each standing reminder that a host repeated because a record dropped it."""
    found = db.execute(
        "SELECT number, tokens FROM (SELECT number, m.iteration, m.tokens,"
        " row_number() OVER (PARTITION BY digest ORDER BY m.id) AS n"
        f" {_PARTS} AND p.number = m.first_part AND p.kind = 'user'"
        ") WHERE n > 1 AND iteration IN (SELECT iteration FROM window_records"
        " WHERE conversation_id = :id AND removed_message_count > 0)",
        {"id": row.id},
    )
    return dict(found.fetchall())


def read_backs(db: Connection, home: Path, row: Row) -> set[int]:
    """The calls by which the model fetched what had left."""
    homes = {str(home), *(path for (path,) in db.execute("SELECT path FROM homes"))}
    query = f"SELECT coalesce(replaces, number), tool {_PARTS} AND kind = 'call'"
    calls = db.execute(query, {"id": row.id}).fetchall()
    # Only the calls that may name a file need their arguments read.
    naming = db.execute(
        f"SELECT p.number {_PARTS} AND p.kind = 'call' AND p.block IS NOT NULL"
        " AND EXISTS (SELECT 1 FROM json_each(:names) WHERE instr(m.body, value))",
        {"id": row.id, "names": json.dumps([_longest_word(path) for path in homes])},
    )
    arguments = {p.number: p.part.text for p in messages.load_pieces(db, row, chain(*naming))}
    return {n for n, tool in calls if is_read_back(tool, arguments.get(n, ""), homes)}


def _longest_word(path: str) -> str:
    """It stands in any spelling of the path, whatever JSON has escaped."""
    return max(re.findall(r"[\w.-]+", path, re.ASCII), key=len, default="")
