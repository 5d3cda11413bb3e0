"""What a window gains or loses because providers refuse the history as it stands."""

from __future__ import annotations

from bisect import insort
from dataclasses import replace
from operator import attrgetter

from windowkeeper.elide.marker import marker
from windowkeeper.formats.base import Message
from windowkeeper.window.pieces import Entry, Piece
from windowkeeper.window.window import Window

NO_RESULT = marker("no result came for this call")
EARLIER_TURNS = marker("earlier turns")
# For a host that takes no thinking back: by role, what ends the model's turn and begins another.
NEW_TURN = {
    "assistant": marker("paused for a compaction"),
    "user": marker("compaction done; carry on from the results above"),
}
BEYOND = 10**15  # numbers from here on belong to no stored piece


def mended(window: Window) -> Window:
    """The window with an answer to each abandoned call, and a user message ahead of a first call.

    It is made afresh for each request, so that a result which comes late still takes its place.
    """
    if not (window.abandoned_calls or window.opens_with_call):
        return window
    pieces = list(window.pieces)
    needs_page = any(piece.part.is_computer_use for piece in pieces)
    for call in window.abandoned_calls:
        answer = None
        if not (call.part.hosted or needs_page):
            answer = window.format.no_result(call.entry.message, call.part, NO_RESULT)
        if answer is None:  # no text can answer it, so it is left out
            pieces.remove(call)
            continue
        step_end = max(p.number for p in window.pieces if p.turn == call.turn and p.by_model)
        insort(pieces, _made_up(window, answer, step_end, call), key=attrgetter("order"))
    if window.opens_with_call:
        pieces.insert(0, _made_up(window, window.format.user_message(EARLIER_TURNS), 0, None))
    return replace(window, pieces=pieces)


def _made_up(window: Window, message: Message, anchor: int, call: Piece | None) -> Piece:
    entry = Entry(message, window.format.read(message), created_at=0)
    number = BEYOND + (call.number if call else 0)
    return Piece(entry, 0, number, tokens=0, turn=call.turn if call else number, anchor=anchor)
