"""`search_history`: the lines that match, in or out of the window, each with a span to read."""

from __future__ import annotations

import heapq
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

from windowkeeper.elide.marker import Span
from windowkeeper.errors import NotFoundError
from windowkeeper.ledger import conversations, messages, trigrams
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import Connection
from windowkeeper.ledger.originals import Originals
from windowkeeper.ledger.store import Store
from windowkeeper.ledger.stretches import Stretch, pieces_in
from windowkeeper.ledger.whereabouts import Locator, Status
from windowkeeper.recall.query import Fit, Match, Query, is_shown
from windowkeeper.window.pieces import Piece
from windowkeeper.window.read_backs import is_read_back

INDEXING_SECONDS = 20.0  # then a search scans the rest, so that no client gives up on it
MOST_TEXTS = 500  # with a match; older ones are not ranked
LINES_AHEAD = 3  # of one text, before other texts have their turn
# A search that was run through a shell, and the end of a line that any search gave.
_SEARCH_COMMAND = re.compile(r"\bwindowkeeper search ")
_HIT = re.compile(r"; (?:in window|stored|elided|dropped|superseded)[\w ,]*\) .{1,400}\.txt:\d")


@dataclass(frozen=True)
class Hit:
    conversation: str
    kind: str  # system, user, reply, thinking, call or result
    tool: str | None
    text: str
    span: str
    status: Status | Literal["stored"]  # where we cannot know whether a host's window has it
    record: int | None  # at which it left
    iteration: int | None  # model calls before that record

    @property
    def source(self) -> str:
        if self.tool and self.kind == "call":
            return f"call of {self.tool}"
        return self.tool or self.kind

    @property
    def place(self) -> str:
        if self.record is None:
            return self.status
        return f"{self.status} at record {self.record}, after model call {self.iteration}"


@dataclass(frozen=True)
class Found:
    hits: list[Hit]  # the best first
    more: bool
    everywhere: bool

    def __str__(self) -> str:
        """The hits as a model should see them."""
        lines = []
        for hit in self.hits:
            conversation = f"conversation {hit.conversation!r:.200}; " if self.everywhere else ""
            lines.append(f"{hit.text}  ({conversation}{hit.source:.80}; {hit.place}) {hit.span}")
        if self.more:
            lines.append("There may be more: narrow the query.")
        return "\n".join(lines) or "No line matches."


class _Candidate(NamedTuple):
    rank: tuple[object, ...]
    row: Row
    piece: Piece
    match: Match


def search(store: Store, query: Query, conversation: str | None, limit: int) -> Found:
    if conversation is None:
        trigrams.catch_up(store, INDEXING_SECONDS)
    with store.reading() as db:
        if conversation is None:
            stretches = trigrams.stretches_with(db, query.words)
        else:
            row = conversations.require(db, conversation)
            stretches = [Stretch(row.id, 1, row.last_part)]
        ranked, more = _ranked(_texts(db, stretches, query), query, limit)
        hits = [(_hit(store, db, query, candidate), candidate) for candidate in ranked]
    if hits:
        with store.writing() as db:
            hits = [(hit, candidate) for hit, candidate in hits if _filed(store, db, candidate)]
    return Found([hit for hit, _ in hits], more, everywhere=conversation is None)


def _texts(db: Connection, stretches: list[Stretch], query: Query) -> Iterator[tuple[Row, Piece]]:
    return (found for stretch in stretches for found in pieces_in(db, stretch, query.may_be_in))


def _ranked(
    texts: Iterator[tuple[Row, Piece]], query: Query, limit: int
) -> tuple[list[_Candidate], bool]:
    """The best lines of texts that come newest first, and whether there may be others."""
    candidates: list[_Candidate] = []
    copies: Counter[str] = Counter()
    matched, perfect, stopped = 0, 0, False
    for row, piece in texts:
        if stopped := perfect > limit or matched >= max(MOST_TEXTS, limit):
            break
        matches = heapq.nsmallest(limit + 1, _matches(piece, query))
        matched += bool(matches)
        is_echo = is_read_back(piece.tool, "", homes=[])
        for index, match in enumerate(matches):
            crowding = (copies[match.line] > 0, index // LINES_AHEAD)
            copies[match.line] += not is_echo
            rank = (is_echo, match.fit, *crowding, len(candidates))
            perfect += rank[:-1] == (False, Fit(), False, 0)
            candidates.append(_Candidate(rank, row, piece, match))
    candidates = _once_for_twins(candidates)
    candidates.sort(key=lambda candidate: candidate.rank)
    if candidates and not candidates[0].match.fit.words_missing:
        candidates = [c for c in candidates if not c.match.fit.words_missing]
    return candidates[:limit], stopped or len(candidates) > limit


def _matches(piece: Piece, query: Query) -> Iterable[Match]:
    """A search finds neither itself, nor an earlier one, nor the copies in that one's reply."""
    text = piece.part.text
    if piece.part.kind == "call":
        is_search = (piece.tool or "").endswith("search_history") or _SEARCH_COMMAND.search(text)
        return () if is_search else query.matches(text)
    is_result = piece.part.kind == "result"
    return (match for match in query.matches(text) if not (is_result and _HIT.search(match.line)))


def _once_for_twins(candidates: list[_Candidate]) -> list[_Candidate]:
    """A line that several copies of one session have is shown from one, if possible a live one."""

    def place(candidate: _Candidate) -> tuple[str | None, ...]:
        row = candidate.row
        return row.host, row.session, row.agent, candidate.match.line.strip()

    shown_from: dict[tuple[str | None, ...], int] = {}
    for candidate in sorted(candidates, key=lambda candidate: candidate.row.kind == "saved"):
        shown_from.setdefault(place(candidate), candidate.row.id)
    return [c for c in candidates if not c.row.session or shown_from[place(c)] == c.row.id]


def _hit(store: Store, db: Connection, query: Query, candidate: _Candidate) -> Hit:
    _, row, piece, match = candidate
    text, line = query.stretch_of(match.line), match.line.strip()
    status, record, iteration = Locator(db, row.id).of(
        piece.stored_as, partial(is_shown, text, line)
    )
    span = Span(str(Originals(db, store.home, row).path(piece.file)), match.number)
    shown = "…" * (not line.startswith(text)) + text + "…" * (not line.endswith(text))
    hit = Hit(row.name, piece.part.kind, piece.tool, shown, str(span), status, record, iteration)
    is_hosts_window = row.kind in ("saved", "results") and not row.policy
    return replace(hit, status="stored") if status == "in window" and is_hosts_window else hit


def _filed(store: Store, db: Connection, candidate: _Candidate) -> bool:
    """Gives the hit's text a file, unless it has been erased since it was found."""
    with suppress(NotFoundError):
        row, piece = conversations.require(db, candidate.row.name), candidate.piece
        known = {piece.stored_as: piece}
        pieces = messages.load_pieces(db, candidate.row, known, known)
        Originals(db, store.home, row).keep(pieces)
        return bool(pieces)
    return False
