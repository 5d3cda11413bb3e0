"""The window: the pieces still in view, the edits to them, and the gaps between them."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter

from windowkeeper.formats.base import Format
from windowkeeper.tokens import MESSAGE_OVERHEAD
from windowkeeper.window.calibration import Calibration
from windowkeeper.window.pieces import Edit, Order, Piece
from windowkeeper.window.policy import Policy
from windowkeeper.window.turns import Turn, group_turns

ARCHIVE = "turns.txt"


@dataclass(frozen=True, slots=True)
class Gap:
    """Where turns were dropped. One that shares a later gap's notice counts no turns."""

    at: Order
    turns: int = 0
    tools: tuple[str, ...] = ()
    has_results: bool = False
    has_answers: bool = False
    span: tuple[int, int] | None = None  # lines of the archive
    answered: int | None = None  # the request whose answer stood here
    summary: str = ""
    text: str = ""  # the notice as it is sent
    tokens: int = 0
    in_result: bool = False  # sent at the end of the last result before it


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
    iteration: int = 0  # model calls so far
    calibration: Calibration = field(default_factory=Calibration)
    pins_blocked_at: int | None = None  # when `last-tool-result` alone kept it over budget
    cut_at: int = 0  # distill's last cut chose among the pieces before this one
    # What the conversation's policy asks of every edit, whoever makes it.
    manual_thinking: bool = False
    discards: bool = False

    @cached_property
    def turns(self) -> list[Turn]:
        return group_turns(self.pieces)

    @cached_property
    def by_number(self) -> dict[int, Piece]:
        return {piece.number: piece for piece in self.pieces}

    @cached_property
    def size(self) -> int:
        """In our tokens."""
        return self.size_of(self.pieces) + sum(gap.tokens for gap in self.gaps)

    @property
    def tokens(self) -> int:
        """The whole prompt by the provider's count, if it has reported one. Else `size`."""
        return self.calibration.estimate(self.size)

    @cached_property
    def last_model_piece(self) -> Piece | None:
        return next((piece for piece in reversed(self.pieces) if piece.by_model), None)

    @cached_property
    def new_results(self) -> list[Piece]:
        """Results that no model message follows."""
        seen = self.last_model_piece.number if self.last_model_piece else 0
        return [p for p in self.pieces if p.number > seen and p.part.kind == "result"]

    def extended(self, added: list[Piece], iteration: int, calibration: Calibration) -> Window:
        """The window with the pieces of new messages, made without going through the old ones."""
        pieces = list(self.pieces)
        for piece in added:
            insort(pieces, piece, key=attrgetter("order"))
        longer = replace(self, pieces=pieces, iteration=iteration, calibration=calibration)
        vars(longer)["size"] = self.size + self.size_of(added)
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

    def arguments_of(self, result: Piece) -> str:
        call = self.by_number.get(result.call or 0)
        return call.part.text if call else ""

    def size_of(self, pieces: list[Piece]) -> int:
        edits, messages = self.edits, len({piece.entry for piece in pieces})
        content = sum([edits.get(piece.number, piece).tokens for piece in pieces])
        return content + MESSAGE_OVERHEAD * messages
