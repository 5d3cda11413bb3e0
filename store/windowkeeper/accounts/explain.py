"""All that the report page says of one conversation."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

from windowkeeper.accounts.stats import Account, account
from windowkeeper.elide.layout import lay_out
from windowkeeper.errors import NotFoundError
from windowkeeper.ledger import losses, messages, records, usage, windows
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import Connection
from windowkeeper.ledger.losses import Loss
from windowkeeper.ledger.store import Store
from windowkeeper.recall.listings import Conversation, listed
from windowkeeper.window.window import Window

LONGEST_TEXT = 20_000  # characters
ALL_TEXT = 5_000_000  # then older losses have only their spans, so that a browser can open it
SPEAKERS = {"reply": "assistant", "call": "calls", "result": "unnamed results"}


class Share(NamedTuple):
    source: str  # a tool's name, or a speaker in brackets
    in_window: int
    in_ledger: int


class Shown(NamedTuple):
    """The start of a text."""

    text: str
    characters_left: int


@dataclass(frozen=True)
class ShownLoss:
    loss: Loss
    original: Shown | None = None  # None once erased
    excerpt: Shown | None = None
    excerpt_tokens: int = 0


@dataclass(frozen=True)
class Explanation:
    conversation: Conversation
    policy: dict[str, Any]  # the remembered one, if any
    model_calls: int
    window_size: int  # by our count
    account: Account
    shares: list[Share]  # the largest first
    losses: dict[int, list[ShownLoss]]  # by record


def explain(store: Store, db: Connection, row: Row) -> Explanation:
    window, accounted = store.windows.current(db, row), account(db, store.home, row)
    shown: dict[int, list[ShownLoss]] = {}
    room = ALL_TEXT
    for record in reversed(accounted.records):
        shown[record.id] = []
        for part, loss in losses.latest(db, row.id, record.id, window.folder).items():
            one = _shown(db, row, record.id, part, loss, LONGEST_TEXT if room > 0 else 0)
            room -= sum(len(text.text) for text in (one.original, one.excerpt) if text)
            shown[record.id].append(one)
    shares = _shares(db, row, window)
    return Explanation(
        listed(row), row.options, row.iteration, window.size, accounted, shares, shown
    )


def _shown(db: Connection, row: Row, record: int, part: int, loss: Loss, longest: int) -> ShownLoss:
    def start(text: str) -> Shown:
        return Shown(text[:longest], max(0, len(text) - longest))

    try:
        (piece,) = messages.load_pieces(db, row, [part])
    except NotFoundError:
        return ShownLoss(loss)
    original = start(lay_out(piece.part.text))
    if loss.how == "dropped":
        return ShownLoss(loss, original)
    edit = windows.edit_of(db, row.id, part, records.window_of(db, row, record))
    return ShownLoss(loss, original, start(edit.text), edit.tokens)


def _shares(db: Connection, row: Row, window: Window) -> list[Share]:
    def source(kind: str, tool: str | None) -> str:
        return tool or f"({SPEAKERS.get(kind, kind)})"

    in_window = Counter({"(notices)": sum(gap.tokens for gap in window.gaps)})
    for piece in window.pieces:
        in_window[source(piece.part.kind, piece.tool)] += window.tokens_of(piece)
    in_ledger = Counter({"(system prompt and tools)": window.preamble.tokens})
    in_window += in_ledger
    for kind, tool, tokens in usage.tokens_by_source(db, row):
        in_ledger[source(kind, tool)] += tokens
    shares = [Share(name, in_window[name], in_ledger[name]) for name in in_window + in_ledger]
    return sorted(shares, key=lambda share: (-share.in_window, -share.in_ledger))
