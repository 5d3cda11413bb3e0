"""All that the report page says of one conversation."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from windowkeeper.elide.layout import lay_out
from windowkeeper.elide.marker import Span
from windowkeeper.ledger import departures, messages, usage
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import Connection
from windowkeeper.ledger.store import Store
from windowkeeper.savings import Account, account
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
class Loss:
    departed: departures.Departed
    span: str | None
    original: Shown | None  # None once erased
    excerpt: Shown | None


@dataclass(frozen=True)
class Explanation:
    row: Row
    window_size: int  # by our count
    account: Account
    shares: list[Share]  # the largest first
    losses: dict[int, list[Loss]]  # by record


def explain(store: Store, db: Connection, row: Row) -> Explanation:
    window, accounted = store.windows.current(db, row), account(db, store.home, row)
    losses: dict[int, list[Loss]] = {}
    room = ALL_TEXT
    for record in reversed(accounted.records):
        losses[record.id] = []
        for departed in departures.at_record(db, row.id, record.id):
            loss = _loss(db, row, window, departed, LONGEST_TEXT if room > 0 else 0)
            room -= sum(len(shown.text) for shown in (loss.original, loss.excerpt) if shown)
            losses[record.id].append(loss)
    return Explanation(row, window.size, accounted, _shares(db, row, window), losses)


def _loss(
    db: Connection, row: Row, window: Window, departed: departures.Departed, longest: int
) -> Loss:
    def shown(text: str) -> Shown:
        return Shown(text[:longest], max(0, len(text) - longest))

    file, lines = departed.file, (departed.first_line, departed.last_line)
    span = file and str(Span(window.folder + file, *lines))
    if departed.erased:
        return Loss(departed, None, None, None)
    (piece,) = messages.load_pieces(db, row.id, window.format, [departed.part])
    excerpt = None if departed.excerpt is None else shown(departed.excerpt)
    return Loss(departed, span, shown(lay_out(piece.part.text)), excerpt)


def _shares(db: Connection, row: Row, window: Window) -> list[Share]:
    def source(kind: str, tool: str | None) -> str:
        return tool or f"({SPEAKERS.get(kind, kind)})"

    in_window = Counter({"(notices)": sum(gap.tokens for gap in window.gaps)})
    for piece in window.pieces:
        in_window[source(piece.part.kind, piece.tool)] += window.tokens_of(piece)
    in_ledger: Counter[str] = Counter()
    for kind, tool, tokens in usage.tokens_by_source(db, row):
        in_ledger[source(kind, tool)] += tokens
    shares = [Share(name, in_window[name], in_ledger[name]) for name in in_window + in_ledger]
    return sorted(shares, key=lambda share: (-share.in_window, -share.in_ledger))
