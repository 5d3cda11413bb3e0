"""Counting a window's gaps again, once some of the turns in them are no longer in the history."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise
from operator import attrgetter

from windowkeeper.ledger import messages
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import Connection
from windowkeeper.ledger.messages import PartRow
from windowkeeper.ledger.originals import archive_spans
from windowkeeper.window.deeds import Deed
from windowkeeper.window.names import distinct
from windowkeeper.window.notice import with_notices
from windowkeeper.window.pieces import Order
from windowkeeper.window.turns import leading_turns
from windowkeeper.window.window import Gap, Window


def recount_gaps(
    db: Connection, row: Row, window: Window, first_changed: int, is_slide: bool
) -> Window | None:
    """The window with true notices. None if a summary tells of turns that have changed.

    Notices that lie wholly before the position `first_changed` stay, and so does their cache.
    """
    edge = max((p.order for p in window.pieces if p.entry.position < first_changed), default=(0, 0))
    gaps = sorted(window.gaps, key=attrgetter("at"))
    last = max((gap.at for gap in gaps if not gap.is_shared and gap.at < edge), default=None)
    sound = [gap for gap in gaps if last and gap.at <= last]
    if not (doubtful := gaps[len(sound) :]):
        return window
    since = window.pieces[window.place_of(last)].order if last else (0, 0)
    counted = _gaps_from_ledger(db, row, window, since, doubtful)
    # Those that shared a notice go on sharing one.
    shared = {window.place_of(gap.at) for gap in doubtful if gap.is_shared}
    counted = [
        replace(g, is_shared=True) if window.place_of(g.at) in shared else g for g in counted
    ]
    most = None
    if counted and (summary := "\n\n".join(gap.summary for gap in doubtful if gap.summary)):
        if is_slide:
            counted[-1], most = replace(counted[-1], summary=summary), 1
        elif not window.discards:
            return None
    # A history that slides would have its shared turns copied at every call.
    return with_notices(window, [*sound, *counted], most, exact=not is_slide)


def _gaps_from_ledger(
    db: Connection, row: Row, window: Window, since: Order, earlier: list[Gap]
) -> list[Gap]:
    """One for each turn of the history that is not in the window."""
    parts, spans = messages.current_parts(db, row.id), archive_spans(db, row.id)
    requests = _requests_by_answer(parts)
    deeds: dict[int, list[Deed]] = {}
    for deed in (deed for gap in earlier for deed in gap.deeds):
        deeds.setdefault(deed.turn, []).append(deed)
    lead = leading_turns((part.turn, part.bond) for part in parts)
    turns: dict[object, list[PartRow]] = {}
    for part in parts:
        if part.number not in window.by_number and part.kind != "thinking":
            turn = spans.get(part.stored_as) or lead(part.turn)
            turns.setdefault(turn, []).append(part)
    gaps = []
    for first, *rest in turns.values():
        if (order := (first.anchor, first.number)) > since:
            results = [part for part in (first, *rest) if part.kind == "result"]
            gap = Gap(
                order,
                turns=1,
                tools=tuple(distinct(part.tool for part in results)),
                deeds=tuple(deeds.get(first.number, ())),
                has_results=bool(results),
                has_reply=first.kind == "reply" and not results,
                has_answers=first.turn in requests,
                span=spans.get(first.stored_as),
                answered=requests.get(first.turn),
            )
            gaps.append(gap)
    return gaps


def _requests_by_answer(parts: list[PartRow]) -> dict[int, int]:
    """An answer is a reply that the user speaks after."""
    requests, request = {}, None
    for part, following in pairwise(part for part in parts if part.kind != "system"):
        if part.kind == "user":
            request = part.turn
        elif request and part.kind == "reply" and following.kind == "user":
            requests[part.turn] = request
    return requests
