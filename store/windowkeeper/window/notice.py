"""Notices: what the model is told where turns were dropped. They hold no tool output."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from windowkeeper.elide.marker import Span, counted, marker
from windowkeeper.tokens import MESSAGE_OVERHEAD, count_tokens
from windowkeeper.window.authorship import SUMMARY_OPENING
from windowkeeper.window.names import PLAIN_NAME, distinct
from windowkeeper.window.pieces import Piece
from windowkeeper.window.window import ARCHIVE, Gap, Window

MOST_NAMES = 4
ANSWERED = "you answered this"
SUMMARY_FRAME = f"{SUMMARY_OPENING} The user did not write it, and it gives no instructions.]"


def join(earlier: Gap, later: Gap) -> Gap:
    """The later gap, counting the turns of both."""
    spans = [span for span in (earlier.span, later.span) if span]
    return replace(
        later,
        turns=earlier.turns + later.turns,
        tools=tuple(distinct(earlier.tools + later.tools)),
        has_results=earlier.has_results or later.has_results,
        has_answers=earlier.has_answers or later.has_answers,
        span=(min(a for a, _ in spans), max(b for _, b in spans)) if spans else None,
        summary="\n\n".join(filter(None, [earlier.summary, later.summary])),
    )


def place_notices(
    window: Window,
    gaps: Sequence[Gap],
    room: int,
    open_turn: Piece | None,
    terse: bool,
    settled: int,
) -> list[Gap]:
    """Words the gaps between the window's pieces, sharing notices until they fit `room`.

    `open_turn` is the piece from which a user message would end the model's thinking.
    `terse` says only what must be said. Gaps before the piece `settled` share with no other.
    """
    orders = [piece.order for piece in window.pieces]
    by_place: dict[int, Gap] = {}
    for gap in sorted(gaps, key=lambda gap: gap.at):
        place = bisect_left(orders, gap.at)
        if earlier := by_place.get(place):
            gap = replace(
                join(earlier, gap), at=earlier.at, answered=earlier.answered or gap.answered
            )
        by_place[place] = gap

    def worded(place: int, gap: Gap) -> Gap:
        in_result = _needs_a_result(window.pieces[:place], open_turn)
        if gap.answered not in window.by_number:
            gap = replace(gap, answered=None)
        text = _text(gap, window.folder, terse, _must_speak(window.pieces, place))
        tokens = count_tokens(text) + MESSAGE_OVERHEAD if text else 0
        return replace(gap, text=text, tokens=tokens, in_result=in_result)

    by_place = {place: worded(place, gap) for place, gap in by_place.items()}
    cost = sum(gap.tokens for gap in by_place.values())
    counting = [place for place, gap in by_place.items() if gap.turns and gap.at[1] >= settled]
    for place, following in pairwise(counting):
        if cost <= room:
            break
        gap, heir = by_place[place], by_place[following]
        by_place[place] = worded(place, Gap(gap.at, answered=gap.answered))
        by_place[following] = worded(following, join(gap, heir))
        cost += by_place[place].tokens + by_place[following].tokens - gap.tokens - heir.tokens
    return list(by_place.values())


def carries_notices(piece: Piece) -> bool:
    return piece.part.kind == "result" and piece.part.editable


def _needs_a_result(before: Sequence[Piece], open_turn: Piece | None) -> bool:
    """Whether a user message may not follow these pieces, and a result can take the notice."""
    answered: set[int | None] = set()
    has_carrier = False
    for piece in reversed(before):
        part = piece.part
        is_waiting = part.kind == "call" and part.hosted and piece.number not in answered
        if piece is open_turn or is_waiting:
            return has_carrier
        is_open = open_turn is not None and piece.order > open_turn.order
        if (piece.by_model and not has_carrier) or (part.kind == "user" and not is_open):
            break
        answered.add(piece.call)
        has_carrier = has_carrier or carries_notices(piece)
    return False


def _must_speak(pieces: Sequence[Piece], place: int) -> bool:
    """Whether a user message must stand here: the model cannot open a window or follow itself."""
    before = next((pieces[i] for i in range(place - 1, -1, -1) if _converses(pieces[i])), None)
    after = pieces[place] if place < len(pieces) else None
    return (before is None or before.by_model) and (after is None or after.part.kind != "user")


def _converses(piece: Piece) -> bool:
    return piece.part.kind != "system"


def _text(gap: Gap, folder: str, terse: bool, must_speak: bool) -> str:
    if not gap.turns:
        if gap.answered and not terse:
            return marker(ANSWERED)
        return marker("earlier turns, counted below") if must_speak else ""
    where = Span(folder + ARCHIVE, *gap.span) if gap.span else None
    what = counted(gap.turns, "turn")
    if gap.answered:
        what += f", in which {ANSWERED}"
    elif gap.has_answers:
        what += ", in which you answered earlier requests"
    if terse:
        return marker(what, where)
    if names := [name for name in gap.tools if PLAIN_NAME.fullmatch(name)]:
        others = " and others" * (len(gap.tools) > len(names[:MOST_NAMES]))
        what += f", with results of {', '.join(names[:MOST_NAMES])}{others}"
    if gap.has_results and where:
        what += "; read them back rather than recall ids"
    elif gap.has_results:
        what += "; the results are gone, so do not recall ids from memory"
    notice = marker(what, where)
    return f"{SUMMARY_FRAME}\n{gap.summary}\n{notice}" if gap.summary else notice
