"""The `calls` table: the prompt of each model call, whatever became of the history since."""

from __future__ import annotations

from collections import Counter
from string import ascii_lowercase
from typing import Literal, NamedTuple

from windowkeeper.errors import NotFoundError
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import Connection
from windowkeeper.window.window import Window

# How we know of it: we prepared its request; a model step answered the window that we held; or a
# step came as part of a history, so that we do not know what the model was sent.
Source = Literal["request", "step", "history"]


class Call(NamedTuple):
    history_version: int  # of the history that its prompt was made from
    last_part: int  # the newest in its prompt
    iteration: int  # of the model step that answers it, so a rewind uses a number again
    created_at: float
    source: Source
    format: str | None
    preamble: str | None  # JSON: the ids of its texts
    window_id: int | None
    window_tokens: int
    estimated_tokens: int  # by the provider's count, which is what a budget is held to
    budget_tokens: int | None
    whole_tokens: int  # had it been sent with no management
    measured_tokens: int | None = None  # the provider's own count

    def starts_like(self, earlier: Call) -> bool:
        """Whether they went to one provider with one preamble, so that a cache could serve."""
        is_one_format = earlier.format in (None, self.format)
        return is_one_format and (earlier.preamble or "[]") == (self.preamble or "[]")


_COLUMNS = ", ".join(Call._fields)
_LATEST = (
    "(conversation_id, history_version, last_part) = (SELECT conversation_id, history_version,"
    " last_part FROM calls WHERE conversation_id = ? ORDER BY 2 DESC, 3 DESC LIMIT 1)"
)


def add(db: Connection, conversation: int, call: Call) -> None:
    """A request that is retried is one call, and so is one whose answer is then appended."""
    marks = ", ".join("?" * len(call))
    insert = f"INSERT OR IGNORE INTO calls (conversation_id, {_COLUMNS}) VALUES (?, {marks})"
    db.execute(insert, [conversation, *call])


def measure_latest(db: Connection, conversation: int, tokens: int) -> None:
    db.execute(f"UPDATE calls SET measured_tokens = ? WHERE {_LATEST}", [tokens, conversation])


def revise_request(db: Connection, row: Row, window: Window) -> None:
    """The request that is being prepared will have this window, and not the one that it came to."""
    budget = row.options.get("budget_tokens")
    db.execute(
        "UPDATE calls SET window_id = ?, window_tokens = ?, estimated_tokens = ?, budget_tokens = ?"
        " WHERE conversation_id = ? AND history_version = ? AND last_part = ?",
        [
            *(row.window_id, window.size, window.tokens, budget),
            *(row.id, row.history_version, row.last_part),
        ],
    )


def by_name(db: Connection, conversation: int) -> dict[str, Call]:
    """Oldest first. A name is the call's number, with a letter if a later call has that too."""
    query = f"SELECT {_COLUMNS} FROM calls WHERE conversation_id = ? ORDER BY 1, 2"
    calls = list(map(Call._make, db.execute(query, [conversation])))
    in_all, so_far = Counter(call.iteration for call in calls), Counter[int]()
    named = {}
    for call in calls:
        so_far[call.iteration] += 1
        is_last = so_far[call.iteration] == in_all[call.iteration]
        named[f"{call.iteration}{'' if is_last else _letters(so_far[call.iteration])}"] = call
    return named


def require(db: Connection, row: Row, name: int | str) -> Call:
    """A call whose prompt is known."""
    calls = by_name(db, row.id)
    known = [other for other, call in calls.items() if call.source != "history"]
    if str(name) in known:
        return calls[str(name)]
    made = f"calls {known[0]} to {known[-1]}" if known else "no call"
    raise NotFoundError(
        f"what call {name!s:.60} of {row.name!r:.200} was sent is not known:"
        f" windowkeeper had the window of {made}"
    )


def covered_by(db: Connection, call: Call) -> int:
    """The last part that its stored window accounts for."""
    found = db.execute("SELECT last_part FROM windows WHERE id = ?", [call.window_id]).fetchone()
    return int(found[0]) if found else 0


def _letters(count: int) -> str:
    """a to z, then aa."""
    before, last = divmod(count - 1, len(ascii_lowercase))
    return (_letters(before) if before else "") + ascii_lowercase[last]
