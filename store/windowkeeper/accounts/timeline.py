"""How a window changed, and which changes each model call came after."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from windowkeeper.accounts.prompts import ModelCall
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.layouts import Layouts
from windowkeeper.ledger.model_calls import Source
from windowkeeper.window.reasons import ORPHANS
from windowkeeper.window.record import WindowRecord
from windowkeeper.window.window import Window

NEW_HISTORY = "the caller changed its history"
STALE_THINKING = "the provider refuses thinking once what comes before it has changed"


class Change(NamedTuple):
    """A form is 0 for the whole item, the id of an excerpt, or None for out of the window."""

    item: int
    before: int | None
    after: int | None
    reason: str | None  # where no record gives one


@dataclass(frozen=True)
class Stage:
    """One stored window, as what it changed in the one before."""

    record: int | None
    changes: list[Change]
    saved_tokens: int  # by our count


@dataclass(frozen=True)
class Moment:
    """A model call, or the window as it stands. It has the parts up to `last_part`."""

    name: str
    source: Source | Literal["now"]
    stages: int  # how many came before it
    last_part: int
    preamble: list[int]
    records: list[int]  # those that were made for it
    tokens: int  # as its budget counted them
    budget_tokens: int | None
    measured_tokens: int | None = None
    unmanaged_tokens: int | None = None
    is_abandoned: bool = False  # the history was later rewound past it


def stages(layouts: Layouts, row: Row, record_of: Mapping[int, int]) -> list[Stage]:
    """`record_of` has each record by the id of its window."""
    made, earlier = [], None
    for window_id, last_part in layouts.last_parts.items():
        before = layouts.contents(earlier, last_part)
        after = layouts.contents(window_id, last_part)
        record = record_of.get(window_id)
        changes = [
            Change(item, before.get(item), after.get(item), None)
            for item in sorted({i for i, _ in before.items() ^ after.items()}, key=layouts.order)
        ]
        if record is None:
            changes = [c._replace(reason=_reason(layouts, row, c)) for c in changes]
        saved = layouts.size(before.items()) - layouts.size(after.items())
        made.append(Stage(record, changes, saved))
        earlier = window_id
    return made


def _reason(layouts: Layouts, row: Row, change: Change) -> str:
    part = layouts.parts.get(change.item)
    if change.after is None and part and part.left_after is None and part.format == row.format:
        return {"thinking": STALE_THINKING, "result": ORPHANS}.get(part.kind, NEW_HISTORY)
    return NEW_HISTORY


def moments(
    layouts: Layouts,
    row: Row,
    window: Window,
    calls: list[ModelCall],
    records: list[tuple[int, WindowRecord]],
) -> list[Moment]:
    """The calls, and then the window now if no call had it. `records` come with their windows."""
    count = {window_id: n for n, window_id in enumerate(layouts.last_parts, 1)}
    waiting = records[::-1]

    def made_for(window_id: int | None, iteration: int) -> list[int]:
        """A record of a branch that was abandoned before its next call belongs to no call."""
        since = []
        while waiting and waiting[-1][0] <= (window_id or 0):
            since.append(waiting.pop()[1])
        return [record.id for record in since if record.iteration < iteration]

    made = [
        Moment(
            call.name,
            call.stored.source,
            count.get(call.stored.window_id or 0, 0),
            call.stored.last_part,
            json.loads(call.stored.preamble or "[]"),
            made_for(call.stored.window_id, call.stored.iteration),
            call.stored.estimated_tokens,
            call.stored.budget_tokens,
            call.stored.measured_tokens,
            call.unmanaged_tokens,
            is_abandoned,
        )
        for call, is_abandoned in zip(calls, _abandoned(calls, row), strict=True)
    ]
    if not made or (made[-1].stages, made[-1].last_part) != (len(count), row.last_part):
        place = (len(count), row.last_part, list(window.preamble.ids))
        its_records = made_for(row.window_id, row.iteration + 1)
        budget = row.options.get("budget_tokens")
        made.append(Moment("now", "now", *place, its_records, window.tokens, budget))
    return made


def _abandoned(calls: list[ModelCall], row: Row) -> list[bool]:
    """Whether each call's number, or a lower one, was later used again or is free again."""
    is_awaited = bool(calls) and calls[-1].stored.last_part == row.last_part
    lowest, abandoned = row.iteration + 1 + is_awaited, []
    for call in reversed(calls):
        abandoned.append(call.stored.iteration >= lowest)
        lowest = min(lowest, call.stored.iteration)
    return abandoned[::-1]
