"""Making a strategy's choices into a window that its provider accepts."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from windowkeeper.window import holds
from windowkeeper.window.archive import archive_turns
from windowkeeper.window.deeds import deeds_of
from windowkeeper.window.names import distinct
from windowkeeper.window.notice import with_notices
from windowkeeper.window.pieces import Edit, Order, Piece
from windowkeeper.window.seats import carrier_of
from windowkeeper.window.turns import Turn
from windowkeeper.window.window import ARCHIVE, Archived, Gap, Window

MOST_NOTICES = 6  # beyond them, the oldest share one


@dataclass(frozen=True)
class Revision:
    """A window, the one that it came from, and what a record should say of the change."""

    before: Window
    after: Window
    dropped: list[Archived] = field(default_factory=list)
    held: Mapping[Turn, str] = field(default_factory=dict)
    pinned: list[str] = field(default_factory=list)
    stood_down: bool = False
    summary: Mapping[str, object] | None = None
    reason: str | None = None  # why it was made, unless that is repetition or the policy's limit
    note: str | None = None
    replaces_preview: bool = False  # what it cut would never have been sent whole


def revise(
    window: Window,
    drop: Collection[Turn] = (),
    edits: Mapping[int, Edit] | None = None,
    most_notices: int | None = MOST_NOTICES,
    terse: bool = False,
    summary: str | None = None,
) -> Revision:
    """Drops turns and sets the edits. A summary takes the place of all the gaps' notices."""
    filed, archived = archive_turns(window, drop) if drop else (window, {})
    gaps = [*window.gaps, *_gaps(window, archived)]
    if window.discards:
        gaps = list(map(_without_text, gaps))
        filed = replace(filed, archived={})
    gone = {piece.number for turn in archived for piece in turn.pieces}
    edits = {n: e for n, e in (window.edits if edits is None else edits).items() if n not in gone}
    after = replace(
        filed,
        pieces=[piece for piece in window.pieces if piece.number not in gone],
        edits=self_contained(window, edits, gone),
        outdated={n: lines for n, lines in window.outdated.items() if n not in gone},
    )
    if terse or gaps != window.gaps:
        if summary is not None:
            last = max(gaps, key=lambda gap: gap.at)
            gaps = [replace(gap, summary=summary if gap is last else "") for gap in gaps]
            most_notices = 1
        after = with_notices(after, gaps, most_notices, terse)
    return Revision(window, without_stale_thinking(window, after), list(archived.values()))


def without_paths(revision: Revision) -> Revision:
    """Rewords the notices that point into an archive which `discard` is about to erase."""
    if not revision.after.discards:
        return revision
    return replace(revision, after=revise(revision.after).after)


def first_change(before: Window, after: Window) -> Order | None:
    """The place of the first thing that `after` sends differently."""
    places = [
        carrier.order if (carrier := carrier_of(window, gap)) else gap.at
        for window, other in ((before, after), (after, before))
        for gap in set(window.gaps) - set(other.gaps)
        if gap.text
    ]
    for piece in before.pieces:
        number, now = piece.number, after.by_number.get(piece.number)
        is_same = now is not None and now.stored_as == piece.stored_as
        if not is_same or before.edits.get(number) is not after.edits.get(number):
            return min([piece.order, *places])
    return min(places, default=None)


def without_stale_thinking(before: Window, after: Window) -> Window:
    if not before.format.signs_prefix or (change := first_change(before, after)) is None:
        return after
    if all(p.order < change for p in before.pieces if p.part.kind == "thinking"):
        return after
    return without_thinking(after)


def outdates_thinking(window: Window, added: list[Piece]) -> bool:
    """Whether a new result came so late that it is sent ahead of thinking signed without it."""
    if not window.format.signs_prefix or not added:
        return False
    since = window.pieces[window.place_of(min(piece.order for piece in added)) :]
    thinking = [piece.number for piece in since if piece.part.kind == "thinking"]
    return any(bisect(thinking, piece.anchor) < bisect(thinking, piece.number) for piece in added)


def without_thinking(window: Window) -> Window:
    """All of it goes: the thinking that is sent must be one unbroken run, and more will come."""
    spared = {piece for turn in holds.open_turn(window) for piece in turn.pieces}
    pieces = [p for p in window.pieces if p.part.kind != "thinking" or p in spared]
    return replace(window, pieces=pieces)


def _gaps(window: Window, archived: Mapping[Turn, Archived]) -> list[Gap]:
    requests = holds.answers(window) if archived else {}
    return [
        Gap(
            turn.pieces[0].order,
            turns=1,
            tools=tuple(distinct(result.tool for result in turn.results)),
            deeds=tuple(deeds_of(turn)),
            has_results=bool(turn.results),
            has_reply=turn.speaker == "model" and not turn.calls,
            has_answers=turn in requests,
            span=written.span,
            answered=requests[turn].number if turn in requests else None,
        )
        for turn, written in archived.items()
    ]


def _without_text(gap: Gap) -> Gap:
    """What is left of a gap once its turns are erased. Subjects quote their calls."""
    return replace(
        gap, file=ARCHIVE, span=None, deeds=tuple(d._replace(subject="") for d in gap.deeds)
    )


def self_contained(window: Window, edits: dict[int, Edit], gone: set[int]) -> dict[int, Edit]:
    """Gives a result its content back where the earlier copy that it points to has left."""
    return {
        number: edit
        for number, edit in edits.items()
        if edit is not window.edits.get(number)
        or not any(n in gone or edits.get(n) is not window.edits.get(n) for n in edit.sources)
    }
