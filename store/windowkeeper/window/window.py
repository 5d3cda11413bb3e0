"""The window: the pieces still in view, the edits to them, and the gaps between them."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from operator import attrgetter
from typing import Literal

from windowkeeper.calls.action import Action
from windowkeeper.formats.base import Format
from windowkeeper.formats.limits import BYTES_PER_TOKEN, Load, total
from windowkeeper.tokens import MESSAGE_OVERHEAD, count_tokens
from windowkeeper.window.calibration import Calibration
from windowkeeper.window.deeds import Deed
from windowkeeper.window.pieces import Edit, Order, Piece
from windowkeeper.window.policy import Policy
from windowkeeper.window.preamble import Preamble
from windowkeeper.window.turns import Turn, group_turns

ARCHIVE = "turns.txt"
MEND = 20  # tokens, at most, for a message that mending.py adds


Lines = tuple[int, int]  # counted from 1, with both ends included
# A notice is a user message of its own; ends the last result or user message before it; opens the
# next user message; joins the two; or stands as the reply that was dropped.
Seat = Literal["own", "result", "last user", "next user", "both users", "reply"]


@dataclass(frozen=True, slots=True)
class Gap:
    """Where turns were dropped."""

    at: Order
    turns: int = 0
    tools: tuple[str, ...] = ()
    deeds: tuple[Deed, ...] = ()
    has_results: bool = False
    has_reply: bool = False  # a step with no calls
    has_answers: bool = False
    answered: int | None = None  # the request whose answer stood here
    is_shared: bool = False  # a later gap's notice counts its turns
    counts_others: bool = False
    file: str = ARCHIVE
    span: Lines | None = None
    summary: str = ""
    text: str = ""  # the notice as it is sent
    tokens: int = 0
    seat: Seat = "own"


@dataclass(frozen=True)
class Archived:
    """One turn as text, with the lines that it takes, and each piece's under its heading."""

    pieces: Sequence[Piece]
    text: str
    span: Lines
    piece_spans: dict[int, Lines]


@dataclass(frozen=True)
class Copy:
    """Lines of archived turns, to add to the end of a file."""

    file: str
    sources: tuple[tuple[str, Lines], ...]


@dataclass(frozen=True, eq=False)
class Window:
    """Never changed: every step makes a new one, so threads can share it."""

    format: Format
    home: str
    folder: str  # in the home: where its originals are, ending in a separator
    pieces: list[Piece] = field(default_factory=list)  # in sending order
    edits: Mapping[int, Edit] = field(default_factory=dict)
    gaps: list[Gap] = field(default_factory=list)
    archive_lines: int = 0
    archive_files: int = 0  # beside the archive, for the notices that need one of their own
    archived: Mapping[tuple[int, ...], int] = field(default_factory=dict)  # its turns' lines before
    unwritten: tuple[Archived | Copy, ...] = ()  # what its markers point at, until it is stored
    # The lines of results that dropped calls have replaced, for each read of a file that changed.
    outdated: Mapping[int, tuple[int, ...]] = field(default_factory=dict)
    iteration: int = 0  # model calls so far
    calibration: Calibration = field(default_factory=Calibration)
    pins_blocked_at: int | None = None  # when `last-tool-result` alone kept it over budget
    cut_at: int = 0  # distill's last cut chose among the pieces before this one
    # What the conversation's policy asks of every edit, whoever makes it.
    manual_thinking: bool = False
    discards: bool = False
    preamble: Preamble = field(default_factory=Preamble)

    @cached_property
    def turns(self) -> list[Turn]:
        return group_turns(self.pieces)

    @cached_property
    def by_number(self) -> dict[int, Piece]:
        return {piece.number: piece for piece in self.pieces}

    @cached_property
    def by_row(self) -> dict[int, Piece]:
        return {piece.stored_as: piece for piece in self.pieces}

    @cached_property
    def size(self) -> int:
        """Of the whole prompt, in our tokens."""
        mends = len(self.abandoned_calls) + self.opens_with_call
        reminders = sum(count_tokens(p.part.text) + MESSAGE_OVERHEAD for p in self.reminders)
        return self.preamble.tokens + self._content_size + reminders + MEND * mends

    @property
    def reminders(self) -> list[Piece]:
        """Those that the provider has not cleared yet."""
        latest = takewhile(lambda p: p.by_model or p.part.kind == "system", reversed(self.pieces))
        return [piece for piece in latest if piece.part.clears]

    @property
    def load(self) -> Load:
        """Of the whole request."""
        tokens = self.preamble.tokens + sum(gap.tokens for gap in self.gaps)
        return self._content_load.plus(Load(BYTES_PER_TOKEN * tokens))

    @cached_property
    def exceeded(self) -> list[str]:
        """The provider's limits that it is over, tokens aside."""
        return self.format.limits.exceeded(self.load)

    @cached_property
    def _content_load(self) -> Load:
        return self._load_of(self.pieces)

    def _load_of(self, pieces: list[Piece]) -> Load:
        return total([piece.load(self.edits.get(piece.number)) for piece in pieces])

    @cached_property
    def _content_size(self) -> int:
        return self.size_of(self.pieces) + sum(gap.tokens for gap in self.gaps)

    @cached_property
    def _unanswered_calls(self) -> list[Piece]:
        return _unanswered(self.pieces)

    @cached_property
    def abandoned_calls(self) -> list[Piece]:
        """Calls with no result, past which the conversation has moved on."""
        # The calls of one step share their answer, and there may be thousands.
        alike = {(call.turn, call.part.hosted): call for call in self._unanswered_calls}
        left = {key for key, last in alike.items() if self._has_moved_on(last)}
        return [call for call in self._unanswered_calls if (call.turn, call.part.hosted) in left]

    def _has_moved_on(self, call: Piece) -> bool:
        later = (self.pieces[i] for i in range(self.place_of(call.order), len(self.pieces)))
        if call.part.hosted:  # the provider may run it through many steps
            return any(piece.part.kind == "user" for piece in later)
        return any(gap.at > call.order for gap in self.gaps) or any(
            piece.part.kind != "result" and not (piece.by_model and piece.turn == call.turn)
            for piece in later
        )

    @cached_property
    def opens_with_call(self) -> bool:
        """Whether it does so in a format that cannot, as a history that slides may."""
        if not self.format.opens_with_user or any(not self.place_of(g.at) for g in self.gaps):
            return False
        step = takewhile(attrgetter("by_model"), self.pieces)
        parts = [piece.part for piece in step]
        # A `compaction` block stands for the earlier turns itself.
        return any(part.kind == "call" for part in parts) and not parts[0].pinned

    @property
    def tokens(self) -> int:
        """What the provider reads of the prompt, by its own count if it has reported one."""
        return self.calibration.estimate(self.size - self.ignored_size)

    @cached_property
    def ignored(self) -> list[Piece]:
        """What is sent ahead of the provider's own summary. The model does not see it."""
        summary = self._summary if self.format.skips_to_summary else None
        return self.pieces[: self.place_of(summary.order)] if summary else []

    @cached_property
    def ignored_size(self) -> int:
        return self.size_of(self.ignored)

    @cached_property
    def _summary(self) -> Piece | None:
        return last_summary(self.pieces)

    @cached_property
    def last_model_piece(self) -> Piece | None:
        return next((piece for piece in reversed(self.pieces) if piece.by_model), None)

    @cached_property
    def new_results(self) -> list[Piece]:
        """Results that no model message follows."""
        seen = self.last_model_piece.number if self.last_model_piece else 0
        return [p for p in self.pieces if p.number > seen and p.part.kind == "result"]

    def extended(
        self, added: list[Piece], iteration: int, calibration: Calibration, preamble: Preamble
    ) -> Window:
        """The window with the pieces of new messages, made without going through the old ones."""
        pieces = list(self.pieces)
        for piece in added:
            insort(pieces, piece, key=attrgetter("order"))
        longer = replace(
            self, pieces=pieces, iteration=iteration, calibration=calibration, preamble=preamble
        )
        vars(longer)["_content_size"] = self._content_size + self.size_of(added)
        vars(longer)["_content_load"] = self._content_load.plus(self._load_of(added))
        vars(longer)["_unanswered_calls"] = _unanswered([*self._unanswered_calls, *added])
        vars(longer)["_summary"] = last_summary(added) or self._summary
        return longer

    def under(self, policy: Policy) -> Window:
        manual, discards = policy.thinking == "manual", policy.retention == "discard"
        if (manual, discards) == (self.manual_thinking, self.discards):
            return self
        return replace(self, manual_thinking=manual, discards=discards)

    def place_of(self, order: Order) -> int:
        """How many pieces are sent before this point."""
        return bisect_left(self.pieces, order, key=attrgetter("order"))

    def back_from(self, place: int) -> Iterator[Piece]:
        """The pieces before this place, the nearest first."""
        return (self.pieces[index] for index in range(place - 1, -1, -1))

    def tokens_of(self, piece: Piece) -> int:
        edit = self.edits.get(piece.number)
        return edit.tokens if edit else piece.tokens

    def text_of(self, piece: Piece) -> str:
        edit = self.edits.get(piece.number)
        return edit.text if edit else piece.part.text

    def action_of(self, result: Piece) -> Action:
        call = self.by_number.get(result.call or 0)
        return call.action if call else Action("unknown")

    def arguments_of(self, result: Piece) -> str:
        call = self.by_number.get(result.call or 0)
        return call.part.text if call else ""

    def size_of(self, pieces: list[Piece]) -> int:
        pieces = [piece for piece in pieces if not piece.part.clears]
        edits, messages = self.edits, len({piece.entry for piece in pieces})
        content = sum([edits.get(piece.number, piece).tokens for piece in pieces])
        return content + MESSAGE_OVERHEAD * messages


def last_summary(pieces: list[Piece]) -> Piece | None:
    return next((piece for piece in reversed(pieces) if piece.part.replaces_earlier), None)


def _unanswered(pieces: list[Piece]) -> list[Piece]:
    answered = {piece.call for piece in pieces}
    calls = (piece for piece in pieces if piece.part.kind == "call" and not piece.part.may_wait)
    return [call for call in calls if call.number not in answered]
