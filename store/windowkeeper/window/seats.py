"""Where a notice sits. Some providers refuse an order of roles that a real history never has."""

from __future__ import annotations

from dataclasses import replace
from itertools import takewhile

from windowkeeper.window.holds import guarded_turn
from windowkeeper.window.pieces import Piece
from windowkeeper.window.window import Gap, Seat, Window


def carries_notices(piece: Piece) -> bool:
    return piece.part.kind == "result" and piece.part.editable


def carrier_of(window: Window, gap: Gap) -> Piece | None:
    """The piece before the gap that its notice is added to."""
    earlier = window.back_from(window.place_of(gap.at))
    if gap.seat == "result":
        return next(filter(carries_notices, earlier), None)
    if gap.seat in ("last user", "both users"):
        return next((piece for piece in earlier if piece.part.kind == "user"), None)
    return None


class Seats:
    def __init__(self, window: Window) -> None:
        self._window = window
        self._open_turn = {piece for turn in guarded_turn(window) for piece in turn.pieces}

    def seated(self, gap: Gap) -> Gap:
        return replace(gap, seat=self._seat(gap))

    def must_speak(self, gap: Gap) -> bool:
        """Whether silence would break the order of roles, or join a claim to its request."""
        before, after = self._neighbours(gap)
        if before is None or gap.seat == "own":
            return before is None or before.by_model
        return gap.seat == "reply" or bool(gap.has_results and after and after.part.kind == "reply")

    def _neighbours(self, gap: Gap) -> tuple[Piece | None, Piece | None]:
        window, place = self._window, self._window.place_of(gap.at)
        later = (window.pieces[index] for index in range(place, len(window.pieces)))
        before = next((p for p in window.back_from(place) if p.part.kind != "system"), None)
        return before, next((piece for piece in later if piece.part.kind != "system"), None)

    def _seat(self, gap: Gap) -> Seat:
        before, after = self._neighbours(gap)
        user_follows = after is not None and after.part.kind == "user"
        if before is None or before.by_model:
            return "next user" if user_follows else "own"
        has_results = any(part.kind == "result" for part in before.entry.parts)
        if user_follows and after and not has_results and self._may_join(gap, before, after):
            return "both users"
        if user_follows and gap.has_reply:
            return "reply"
        if before.part.kind == "user":
            return "last user"
        earlier = list(takewhile(lambda p: p.part.kind != "user", self._back_from(gap)))
        if any(carries_notices(piece) for piece in earlier if piece.turn == before.turn):
            return "result"
        if before not in self._open_turn and not _awaits_provider(earlier):
            return "own"
        # A user message here would end the model's turn, so the notice goes further back.
        return "result" if any(map(carries_notices, earlier)) else "last user"

    def _may_join(self, gap: Gap, before: Piece, after: Piece) -> bool:
        """Messages with a system message between them, or with different names, stay two."""
        place = self._window.place_of(gap.at)
        first, second = (
            {
                key: value
                for key, value in p.entry.message.items()
                if key not in ("content", "parts")
            }
            for p in (before, after)
        )
        return first == second and self._window.pieces[place - 1 : place + 1] == [before, after]

    def _back_from(self, gap: Gap) -> list[Piece]:
        place = self._window.place_of(gap.at)
        return self._window.pieces[:place][::-1]


def _awaits_provider(pieces: list[Piece]) -> bool:
    answered = {piece.call for piece in pieces}
    return any(p.part.hosted and p.part.kind == "call" and p.number not in answered for p in pieces)
