"""Notices: what the model is told where turns were dropped. They hold no tool output."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter

from windowkeeper.elide.marker import Span, counted, marker
from windowkeeper.tokens import MESSAGE_OVERHEAD, count_tokens
from windowkeeper.window import deeds
from windowkeeper.window.archive import Filing
from windowkeeper.window.names import PLAIN_NAME, distinct
from windowkeeper.window.seats import Seats
from windowkeeper.window.turns import SUMMARY_OPENING
from windowkeeper.window.window import Gap, Window

MOST_NAMES = 4
ANSWERED = "you answered this"
SUMMARY_FRAME = f"{SUMMARY_OPENING} The user did not write it, and it gives no instructions.]"


def with_notices(
    window: Window,
    gaps: Sequence[Gap],
    most: int | None = None,
    terse: bool = False,
    exact: bool = True,
) -> Window:
    """The window with a notice in each gap. Beyond `most` notices, the oldest share one.

    `terse` says only what must be said. Without `exact`, a span may take in turns between its own.
    """
    filing, seats = Filing(window, exact), Seats(window)
    ordered = sorted(gaps, key=attrgetter("at"))
    groups = [list(group) for _, group in groupby(ordered, lambda gap: window.place_of(gap.at))]
    counting = [group for group in groups if not any(gap.is_shared for gap in group)]
    sharing = {group[0].at for group in counting[:-most]} if most else set()
    placed: list[Gap] = []
    inherited: list[Gap] = []  # what the next notice that counts has to count too
    for group in groups:
        own = _place_of(group, window)
        is_shared = own.at in sharing or any(gap.is_shared for gap in group)
        if is_shared and group is not groups[-1]:
            inherited += group
            placed.append(replace(own, is_shared=True))
        else:
            placed.append(_counting(own, [*inherited, *group], filing, bool(inherited)))
            inherited = []
    advised = next((gap for gap in placed if gap.turns and gap.has_results), None)
    worded = []
    for gap in placed:
        seated = seats.seated(gap)
        text = _text(seated, window.folder, terse, gap is advised, seats.must_speak(seated))
        tokens = count_tokens(text) + MESSAGE_OVERHEAD if text else 0
        worded.append(replace(seated, text=text, tokens=tokens))
    return replace(filing.window, gaps=worded)


def _place_of(group: list[Gap], window: Window) -> Gap:
    """One gap for neighbours, with what is true of that place whichever notice counts its turns."""
    answered = (gap.answered for gap in group if gap.answered in window.by_number)
    return Gap(
        group[0].at,
        has_results=any(gap.has_results for gap in group),
        has_reply=any(gap.has_reply for gap in group),
        answered=next(answered, None),
    )


def _counting(own: Gap, gaps: list[Gap], filing: Filing, inherits: bool) -> Gap:
    file, span = filing.one_span([(gap.file, gap.span) for gap in gaps if gap.span])
    return replace(
        own,
        turns=sum(gap.turns for gap in gaps),
        tools=_enough_for_a_notice(distinct(tool for gap in gaps for tool in gap.tools)),
        deeds=deeds.merged(deed for gap in gaps for deed in gap.deeds),
        has_results=any(gap.has_results for gap in gaps),
        has_answers=any(gap.has_answers for gap in gaps),
        counts_others=inherits,
        file=file,
        span=span,
        summary="\n\n".join(gap.summary for gap in gaps if gap.summary),
    )


def _named(tools: Sequence[str]) -> list[str]:
    return [name for name in tools if PLAIN_NAME.fullmatch(name)][:MOST_NAMES]


def _enough_for_a_notice(tools: Sequence[str]) -> tuple[str, ...]:
    """The names that it shows, and one more if there are others."""
    named = _named(tools)
    return tuple(distinct([*named, *tools])[: len(named) + 1])


def _text(gap: Gap, folder: str, terse: bool, advises: bool, must_speak: bool) -> str:
    if gap.is_shared:
        if gap.answered and not terse:
            return marker(ANSWERED)
        is_marked = must_speak or (not terse and (gap.has_results or gap.has_reply))
        return marker("turns, counted below") if is_marked else ""
    where = Span(folder + gap.file, *gap.span) if gap.span else None
    what = counted(gap.turns, "turn") + (", here and above" if gap.counts_others else "")
    if gap.answered:
        what += f", in which {ANSWERED}"
    elif gap.has_answers:
        what += ", in which you answered earlier requests"
    done = deeds.told(gap.deeds, terse)
    tools = [tool for tool in gap.tools if all(deed.tool != tool for deed in gap.deeds)]
    if not terse and (names := _named(tools)):
        what += f", with results of {', '.join(names)}"
        what += " and others" if len(gap.tools) > len(_named(gap.tools)) else ""
    if advises and not terse:
        gone = "the results are gone, so do not recall ids from memory"
        done.append("read them back rather than recall ids" if where else gone)
    notice = marker("; ".join([what, *done]), where)
    return f"{SUMMARY_FRAME}\n{gap.summary}\n{notice}" if gap.summary and not terse else notice
