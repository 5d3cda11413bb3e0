"""Notices: what the model is told where turns were dropped. They hold no tool output."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from operator import attrgetter

from windowkeeper.elide.marker import Span, counted, marker
from windowkeeper.tokens import MESSAGE_OVERHEAD, count_tokens
from windowkeeper.window.names import PLAIN_NAME, distinct
from windowkeeper.window.pieces import Piece
from windowkeeper.window.turns import SUMMARY_OPENING
from windowkeeper.window.window import ARCHIVE, Gap, Window

MOST_NAMES = 4
ANSWERED = "you answered this"
SUMMARY_FRAME = f"{SUMMARY_OPENING} The user did not write it, and it gives no instructions.]"


def join(*gaps: Gap) -> Gap:
    """The last of the gaps, counting the turns of them all."""
    spans = [gap.span for gap in gaps if gap.span]
    return replace(
        gaps[-1],
        turns=sum(gap.turns for gap in gaps),
        tools=_enough_for_a_notice(distinct(tool for gap in gaps for tool in gap.tools)),
        has_results=any(gap.has_results for gap in gaps),
        has_answers=any(gap.has_answers for gap in gaps),
        span=(min(a for a, _ in spans), max(b for _, b in spans)) if spans else None,
        summary="\n\n".join(gap.summary for gap in gaps if gap.summary),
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
    inside_turns = _places_inside_turns(window.pieces, open_turn)
    by_place: dict[int, Gap] = {}
    for place, group in groupby(
        sorted(gaps, key=attrgetter("at")), lambda g: window.place_of(g.at)
    ):
        first, *rest = group
        answered = next((gap.answered for gap in (first, *rest) if gap.answered), None)
        by_place[place] = (
            replace(join(first, *rest), at=first.at, answered=answered) if rest else first
        )

    def worded(place: int, gap: Gap) -> Gap:
        if gap.answered not in window.by_number:
            gap = replace(gap, answered=None)
        text = _text(gap, window.folder, terse, _must_speak(window, place))
        tokens = count_tokens(text) + MESSAGE_OVERHEAD if text else 0
        return replace(gap, text=text, tokens=tokens, in_result=place in inside_turns)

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


def _places_inside_turns(pieces: Sequence[Piece], open_turn: Piece | None) -> set[int]:
    """Where a user message would end the model's turn, and a result can take the notice."""
    places: set[int] = set()
    waiting: set[int | None] = set()  # calls that the provider is still running
    is_open = has_carrier = False
    for place, piece in enumerate(pieces, 1):
        part = piece.part
        if part.kind == "user" and not is_open:
            waiting.clear()
            has_carrier = False
        elif part.kind == "call" and part.hosted:
            waiting.add(piece.number)
        waiting.discard(piece.call)
        is_open = is_open or piece is open_turn
        has_carrier = carries_notices(piece) or (has_carrier and not piece.by_model)
        if has_carrier and (is_open or waiting):
            places.add(place)
    return places


def _must_speak(window: Window, place: int) -> bool:
    """Whether a user message must stand here: the model cannot open a window or follow itself."""
    before = next((p for p in window.back_from(place) if p.part.kind != "system"), None)
    after = window.pieces[place] if place < len(window.pieces) else None
    return (before is None or before.by_model) and (after is None or after.part.kind != "user")


def _named(tools: Sequence[str]) -> list[str]:
    return [name for name in tools if PLAIN_NAME.fullmatch(name)][:MOST_NAMES]


def _enough_for_a_notice(tools: Sequence[str]) -> tuple[str, ...]:
    """The names that it shows, and one more if there are others."""
    named = _named(tools)
    return tuple(distinct([*named, *tools])[: len(named) + 1])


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
    if names := _named(gap.tools):
        others = " and others" * (len(gap.tools) > len(names))
        what += f", with results of {', '.join(names)}{others}"
    if gap.has_results and where:
        what += "; read them back rather than recall ids"
    elif gap.has_results:
        what += "; the results are gone, so do not recall ids from memory"
    notice = marker(what, where)
    return f"{SUMMARY_FRAME}\n{gap.summary}\n{notice}" if gap.summary else notice
