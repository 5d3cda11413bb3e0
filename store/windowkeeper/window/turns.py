"""Turns, the units of removal: one model step with its calls and results, or one user message."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from windowkeeper.elide.marker import is_only_markers
from windowkeeper.formats.base import Part
from windowkeeper.tokens import MESSAGE_OVERHEAD
from windowkeeper.window.pieces import Piece

Speaker = Literal["system", "user", "host", "model", "orphan"]
SUMMARY_OPENING = "[A model's account of earlier turns."


def is_users_own(part: Part) -> bool:
    """Whether the user wrote it, and neither a host nor we in the user's name."""
    if part.kind != "user" or part.host_text:
        return False
    return not (is_only_markers(part.text) or part.text.startswith(SUMMARY_OPENING))


@dataclass(frozen=True, eq=False)
class Turn:
    pieces: list[Piece]

    @property
    def number(self) -> int:
        return self.pieces[0].number

    @cached_property
    def speaker(self) -> Speaker:
        first = self.pieces[0]
        if first.part.stands_alone:
            return "host"
        if first.part.kind == "result" and not first.by_model:
            return "orphan"
        if first.part.kind == "system":
            return "system"
        if first.by_model:
            return "model"
        return "user" if any(is_users_own(piece.part) for piece in self.pieces) else "host"

    @cached_property
    def calls(self) -> list[Piece]:
        return [piece for piece in self.pieces if piece.part.kind == "call"]

    @cached_property
    def results(self) -> list[Piece]:
        return [piece for piece in self.pieces if piece.part.kind == "result"]

    @property
    def open_calls(self) -> list[Piece]:
        answered = {result.call for result in self.results if not result.part.running}
        return [call for call in self.calls if call.number not in answered]

    def has_succeeded(self, call: Piece) -> bool:
        return not any(r.has_failed(call.action) for r in self.results if r.call == call.number)

    @cached_property
    def overhead(self) -> int:
        return MESSAGE_OVERHEAD * len(
            {piece.entry for piece in self.pieces if not piece.part.clears}
        )


def leading_turns(bonds: Iterable[tuple[int, int | None]]) -> Callable[[int], int]:
    """Gives the earliest turn that a turn goes with. `bonds` has each piece's turn and bond."""
    leader: dict[int, int] = {}

    def lead(turn: int) -> int:
        while turn in leader:
            turn = leader[turn]
        return turn

    for turn, bond in bonds:
        if bond is not None and lead(bond) != lead(turn):
            earlier, later = sorted((lead(bond), lead(turn)))
            leader[later] = earlier
    return lead


def group_turns(pieces: Iterable[Piece]) -> list[Turn]:
    """The turns of pieces that are in sending order."""
    pieces = list(pieces)
    lead = leading_turns((piece.turn, piece.bond) for piece in pieces if piece.bond)
    grouped: dict[int, list[Piece]] = {}
    numbers = {piece.number for piece in pieces}
    for piece in pieces:
        # A history that slides may lose a call, and keep its result.
        is_orphan = piece.call is not None and piece.call not in numbers and not piece.by_model
        grouped.setdefault(piece.number if is_orphan else lead(piece.turn), []).append(piece)
    return [Turn(members) for members in grouped.values()]
