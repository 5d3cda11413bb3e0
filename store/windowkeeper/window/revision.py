"""Making a strategy's choices into a window that its provider accepts."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from windowkeeper.window import holds
from windowkeeper.window.archive import Archived, archive
from windowkeeper.window.names import distinct
from windowkeeper.window.notice import place_notices
from windowkeeper.window.pieces import Edit, Order, Piece
from windowkeeper.window.turns import Turn
from windowkeeper.window.window import Gap, Window

NOTICE_ROOM = 150  # tokens for notices, before neighbours share one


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
    note: str | None = None
    replaces_preview: bool = False  # what it cut would never have been sent whole


def revise(
    window: Window,
    drop: Collection[Turn] = (),
    edits: Mapping[int, Edit] | None = None,
    notice_room: int = NOTICE_ROOM,
    terse: bool = False,
    summary: str | None = None,
    settled: int = 0,
    marks_answers: bool = False,
) -> Revision:
    """Drops turns and sets the edits. A summary takes the place of all the gaps' notices.

    With `marks_answers`, a notice says when the answer to a request was among its turns.
    """
    turns = [turn for turn in window.turns if turn in drop]
    dropped, gaps = _archive(window, turns, marks_answers)
    gone = {piece.number for turn in turns for piece in turn.pieces}
    edits = {n: e for n, e in (window.edits if edits is None else edits).items() if n not in gone}
    after = replace(
        window,
        pieces=[piece for piece in window.pieces if piece.number not in gone],
        edits=self_contained(window, edits, gone),
        archive_lines=dropped[-1].span[1] if dropped else window.archive_lines,
    )
    if terse or gaps != window.gaps:
        if summary is not None:
            last = max(gaps, key=lambda gap: (gap.turns > 0, gap.at))
            gaps = [replace(gap, summary=summary if gap is last else "") for gap in gaps]
            notice_room = 0
        after = with_notices(after, gaps, notice_room, terse, settled)
    return Revision(window, without_stale_thinking(window, after), dropped)


def with_notices(
    window: Window, gaps: Sequence[Gap], room: int, terse: bool = False, settled: int = 0
) -> Window:
    opening = next((turn.pieces[0] for turn in holds.open_turn(window)), None)
    return replace(window, gaps=place_notices(window, gaps, room, opening, terse, settled))


def without_paths(revision: Revision) -> Revision:
    """Rewords the notices that point into an archive which `discard` is about to erase."""
    if not revision.after.discards:
        return revision
    return replace(revision, after=revise(revision.after).after)


def first_change(before: Window, after: Window) -> Order | None:
    """The place of the first thing that `after` sends differently."""
    places = [gap.at for gap in set(before.gaps) ^ set(after.gaps) if gap.text]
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


def _archive(
    window: Window, turns: list[Turn], marks_answers: bool
) -> tuple[list[Archived], list[Gap]]:
    """The turns as the archive will hold them, and the window's gaps with one more for each."""
    keeps = not window.discards
    gaps = [gap if keeps else replace(gap, span=None) for gap in window.gaps]
    requests = holds.answers(window) if turns and marks_answers else {}
    dropped: list[Archived] = []
    for turn in turns:
        lines = dropped[-1].span[1] if dropped else window.archive_lines
        dropped.append(archive(turn.pieces, window.folder, lines))
        gaps.append(
            Gap(
                turn.pieces[0].order,
                turns=1,
                tools=tuple(distinct(result.tool for result in turn.results)),
                has_results=bool(turn.results),
                has_answers=turn in requests,
                span=dropped[-1].span if keeps else None,
                answered=requests[turn].number if turn in requests else None,
            )
        )
    return dropped, gaps


def self_contained(window: Window, edits: dict[int, Edit], gone: set[int]) -> dict[int, Edit]:
    """Gives a result its content back where the earlier copy that it points to has left."""
    return {
        number: edit
        for number, edit in edits.items()
        if edit is not window.edits.get(number)
        or not any(n in gone or edits.get(n) is not window.edits.get(n) for n in edit.sources)
    }
