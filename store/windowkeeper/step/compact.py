"""One compaction: plan with no lock held, then file the edits and their record together."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from windowkeeper.ledger import (
    conversations,
    erasure,
    losses,
    messages,
    model_calls,
    records,
    windows,
)
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import Connection
from windowkeeper.ledger.store import Store
from windowkeeper.step.summarizer import ask_summarizer
from windowkeeper.strategies import distill, drop, lighten, summarize
from windowkeeper.window.holds import open_turn
from windowkeeper.window.policy import Distill, Policy, SlidingWindow, SummarizeOldest
from windowkeeper.window.record import Cause, WindowRecord, record_fields, repeated
from windowkeeper.window.revision import Revision, without_paths
from windowkeeper.window.window import Window

Plan = Callable[[Window], Revision | None]
Latest = Callable[[Connection], tuple[Row, Window]]  # the conversation, once the lock is held
Outcome = tuple[Row, Window, WindowRecord | None]  # no record when there was nothing to do


@dataclass(frozen=True)
class Compacted:
    tokens: int
    fits: bool
    record: WindowRecord | None  # None when there was nothing to do


def compact(
    store: Store,
    row: Row,
    window: Window,
    policy: Policy,
    now: float,
    focus: str = "",
    latest: Latest | None = None,
) -> Outcome:
    """Applies a policy, and remembers it. Only a request that is being prepared has `latest`."""
    if window.discards:
        store.finish_erasing()  # this may be the retry of a call that could not
    remembered = policy.model_dump_json()
    cold = isinstance(policy, Distill) and distill.is_cold(window, policy, now)
    # What was decided stands until messages come, or the caller asks for something else.
    question = json.dumps([cold, bool(focus)])
    if row.policy == remembered and row.settled == question:
        if not drop.is_over(window, policy):
            return row, window, None
        with store.reading() as db:
            (last,) = records.newest(db, records.Filter(row.id), 1)
        if last.tokens_after == last.tokens_before and not last.removed_message_count:
            return row, window, last
        # Giving the last record again would report its losses twice.
        plan: Plan = partial(drop.unchanged, policy=policy)
        return carry_out(store, row, window, plan, policy, now, question, latest)
    if row.policy != remembered and row.window_id and open_turn(window.under(policy)):
        with store.writing() as db:
            row, window = (latest or _latest(store, row))(db)
            row, window = _with_open_thinking(db, row, window.under(policy))
    plan = _plan(window.under(policy), policy, cold, focus)
    return carry_out(store, row, window, plan, policy, now, question, latest)


def carry_out(
    store: Store,
    row: Row,
    window: Window,
    plan: Plan,
    cause: Cause,
    now: float,
    question: str | None = None,
    latest: Latest | None = None,
) -> Outcome:
    """Runs a plan on a snapshot and files the outcome. With a `question`, remembers the policy."""
    policy = cause if question and isinstance(cause, Policy) else None
    remembered = policy.model_dump_json() if policy else row.policy
    window = window.under(policy) if policy else window
    revision, record = plan(window), None
    with store.reading() as db:
        has_orphans = bool(row.window_id and losses.unrecorded(db, row.id))
    if revision is None and not has_orphans and row.policy == remembered:
        return row, window, None
    with store.writing() as db:
        if overtaken := conversations.find(db, row.name) != row:
            row, window = (latest or _latest(store, row))(db)
            window = window.under(policy) if policy else window
            revision = plan(window)
        changes: dict[str, Any] = {"policy": remembered if policy else row.policy, "settled": None}
        orphans = losses.unrecorded(db, row.id)
        if revision or orphans or (window.discards and any(gap.span for gap in window.gaps)):
            revision = without_paths(revision or Revision(window, window))
            window_id, window, record = _file(store, db, row, cause, revision, orphans, now)
            changes |= {"window_id": window_id, "tokens": window.tokens}
            # A summary that failed, or that knew nothing of the latest messages, is not final.
            if not (isinstance(cause, SummarizeOldest) and (revision.note or overtaken)):
                changes["settled"] = question
        elif window.discards:  # it has just been chosen, and a rewind may have left text behind
            erasure.discard(db, row, window, [])
        row = conversations.update(db, row, **changes)
        if latest:
            model_calls.revise_request(db, row, window)
    store.windows.remember(row, window)
    if window.discards:
        store.windows.evict(row.id)
        store.finish_erasing()
    return row, window, record


def _latest(store: Store, stale: Row) -> Latest:
    def latest(db: Connection) -> tuple[Row, Window]:
        row = conversations.require(db, stale.name)
        return row, store.windows.current(db, row)

    return latest


def _with_open_thinking(db: Connection, row: Row, window: Window) -> tuple[Row, Window]:
    """Brings back the open turn's thinking, if an edit took it before `manual` was chosen."""
    steps = {piece.turn for turn in open_turn(window) for piece in turn.pieces}
    returning = [
        part.stored_as
        for part in messages.current_parts(db, row.id)
        if part.kind == "thinking" and part.turn in steps and not part.is_erased
    ]
    if window.by_row.keys() >= set(returning):
        return row, window
    # Loaded together, so that the pieces of one message share it.
    after = replace(window, pieces=messages.load_pieces(db, row, [*window.by_row, *returning]))
    window_id = windows.save(db, row.id, row.last_part, window, after)
    return conversations.update(db, row, window_id=window_id, tokens=after.tokens), after


def _file(
    store: Store,
    db: Connection,
    row: Row,
    cause: Cause,
    revision: Revision,
    orphans: list[int],
    now: float,
) -> tuple[int, Window, WindowRecord]:
    call_of = records.calls_of(db, row, repeated(revision))
    fields = record_fields(revision, cause, messages.load_pieces(db, row, orphans), call_of)
    window_id, window = store.file(db, row, revision)
    record = records.insert(db, row, window_id, now, fields, revision.replaces_preview)
    losses.insert(db, row.id, revision, record.id)
    losses.assign(db, row.id, record.id)
    if revision.after.discards:
        dropped = [piece.stored_as for turn in revision.dropped for piece in turn.pieces]
        erasure.discard(db, row, revision.after, dropped + orphans)
    return window_id, window, record


def _plan(window: Window, policy: Policy, cold: bool, focus: str) -> Plan:
    if isinstance(policy, Distill):
        by_tokens = partial(distill.distill, policy=policy, cold=cold, focus=focus)
        return partial(lighten.within_limits, policy=policy, plan=by_tokens)
    if isinstance(policy, SummarizeOldest):
        brief = summarize.write_brief(window, policy)
        answer = ask_summarizer(policy, brief.prompt) if brief else None
        return partial(summarize.fold, policy=policy, brief=brief, answer=answer)
    if isinstance(policy, SlidingWindow):
        return partial(drop.sliding_window, policy=policy)
    return partial(drop.token_budget, policy=policy)
