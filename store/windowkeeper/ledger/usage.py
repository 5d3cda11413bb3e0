"""What a conversation's prompts were made of, as the estimate of savings needs it."""

from __future__ import annotations

import json
import re
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from windowkeeper.ledger import messages
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import Connection
from windowkeeper.window.read_backs import is_read_back

_NUMBER = "coalesce(p.replaces, p.number)"
_PARTS = (
    "FROM parts p JOIN messages m ON m.id = p.message_id"
    " WHERE p.conversation_id = :id AND m.superseded = 0"
)


class MessageSize(NamedTuple):
    """One message. If a model step begins with it, the prompt that the step answered."""

    iteration: int
    tokens: int
    window_tokens: int | None
    measured_tokens: int | None
    whole_tokens: int | None
    lost_cache: bool | None


class ReadBacks(NamedTuple):
    tokens: Counter[int]  # of the calls and their results, by model call
    whole_steps: set[int]  # the model calls that did nothing else


def message_sizes(db: Connection, row: Row) -> list[MessageSize]:
    query = (
        f"SELECT {', '.join(MessageSize._fields)} FROM messages"
        " WHERE conversation_id = ? AND superseded = 0 ORDER BY position"
    )
    return list(map(MessageSize._make, db.execute(query, [row.id])))


def never_sent(db: Connection, row: Row) -> Counter[int]:
    """By model call, what was cut from results that the host would not have sent whole either."""
    query = (
        "SELECT iteration, sum(tokens_before - tokens_after) FROM window_records"
        " WHERE conversation_id = ? AND replaces_preview GROUP BY iteration"
    )
    return Counter(dict(db.execute(query, [row.id]).fetchall()))


def shortened_on_arrival(db: Connection, row: Row) -> Counter[int]:
    """By model call, the tokens that its results lost before they were first sent."""
    found = db.execute(
        "SELECT m.iteration, p.tokens - e.tokens, max(e.id) FROM window_records r"
        " JOIN losses l ON l.conversation_id = :id AND l.record_id = r.id"
        " JOIN edits e ON (e.conversation_id, e.part, e.window_id) = (:id, l.part, r.window_id)"
        " JOIN parts p ON (p.conversation_id, p.number) = (:id, l.part)"
        " JOIN messages m ON m.id = p.message_id"
        " WHERE r.conversation_id = :id AND m.iteration = r.iteration AND m.superseded = 0"
        " GROUP BY l.part",
        {"id": row.id},
    )
    lost: Counter[int] = Counter()
    for iteration, tokens, _ in found:
        lost[iteration] += tokens
    return lost


def said_again(db: Connection, row: Row) -> Counter[int]:
    """By model call, the standing reminders that a host repeated because a record dropped them."""
    found = db.execute(
        "SELECT iteration, sum(tokens) FROM ("
        " SELECT m.iteration, m.tokens, row_number() OVER (PARTITION BY digest ORDER BY m.id) AS n"
        f" {_PARTS} AND p.number = m.first_part AND p.kind = 'user'"
        ") WHERE n > 1 AND iteration IN (SELECT iteration FROM window_records"
        " WHERE conversation_id = :id AND removed_message_count > 0) GROUP BY iteration",
        {"id": row.id},
    )
    return Counter(dict(found.fetchall()))


def read_backs(db: Connection, home: Path, row: Row) -> ReadBacks:
    homes = {str(home), *(path for (path,) in db.execute("SELECT path FROM homes"))}
    query = f"SELECT {_NUMBER}, m.iteration, p.tool {_PARTS} AND p.kind = 'call'"
    calls = db.execute(query, {"id": row.id}).fetchall()
    # Only the calls that may name a file need their arguments read.
    naming = db.execute(
        f"SELECT p.number {_PARTS} AND p.kind = 'call' AND p.block IS NOT NULL"
        " AND EXISTS (SELECT 1 FROM json_each(:names) WHERE instr(m.body, value))",
        {"id": row.id, "names": json.dumps([_longest_word(path) for path in homes])},
    )
    arguments = {p.number: p.part.text for p in messages.load_pieces(db, row, chain(*naming))}
    back = {n for n, _, tool in calls if is_read_back(tool, arguments.get(n, ""), homes)}
    tokens: Counter[int] = Counter()
    for iteration, size in db.execute(
        f"SELECT m.iteration, p.tokens {_PARTS}"
        " AND coalesce(p.call, p.replaces, p.number) IN (SELECT value FROM json_each(:back))",
        {"id": row.id, "back": json.dumps(list(back))},
    ):
        tokens[iteration] += size
    steps = {iteration for number, iteration, _ in calls if number in back}
    others = {iteration for number, iteration, _ in calls if number not in back}
    return ReadBacks(tokens, steps - others)


def _longest_word(path: str) -> str:
    """It stands in any spelling of the path, whatever JSON has escaped."""
    return max(re.findall(r"[\w.-]+", path, re.ASCII), key=len, default="")


def tokens_by_source(db: Connection, row: Row) -> list[tuple[str, str | None, int]]:
    """The kind, tool and tokens of all that was said."""
    query = f"SELECT p.kind, p.tool, sum(p.tokens) {_PARTS} GROUP BY 1, 2"
    return db.execute(query, {"id": row.id}).fetchall()
