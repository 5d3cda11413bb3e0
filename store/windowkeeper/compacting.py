"""One compaction: plan with no lock held, then file the edits and their record together."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from windowkeeper.ledger import conversations, erasure, losses, messages, records
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import Connection
from windowkeeper.ledger.store import Store
from windowkeeper.restoring import restore_open_thinking
from windowkeeper.summarizer import ask_summarizer
from windowkeeper.window.policy import Distill, Policy, SlidingWindow, SummarizeOldest
from windowkeeper.window.record import WindowRecord, record_fields
from windowkeeper.window.revision import Revision, without_paths
from windowkeeper.window.strategies import distill, dropping, summarizing
from windowkeeper.window.window import Window

Plan = Callable[[Window], Revision | None]


@dataclass(frozen=True)
class Compacted:
    tokens: int
    fits: bool
    record: WindowRecord | None  # None when there was nothing to do


def compact(
    store: Store, row: Row, window: Window, policy: Policy, now: float, focus: str
) -> Compacted:
    remembered = policy.model_dump_json()
    cold = isinstance(policy, Distill) and distill.is_cold(window, policy, now)
    # What was decided stands until messages come, or the caller asks for something else.
    question = json.dumps([cold, bool(focus)])
    if row.policy == remembered and row.settled == question:
        if not dropping.is_over(window, policy):
            return Compacted(window.tokens, True, None)
        with store.reading() as db:
            (last,) = records.newest(db, records.Filter(row.id), 1)
        if last.tokens_after == last.tokens_before and not last.removed_message_count:
            return Compacted(window.tokens, False, last)
        # Giving the last record again would report its losses twice.
        plan: Plan = partial(dropping.unchanged, policy=policy)
        return carry_out(store, row, window, policy, plan, now, question)
    if policy.thinking == "manual" and row.policy != remembered:
        row, window = restore_open_thinking(store, row, window, policy)
    plan = _plan(window, policy, cold, focus)
    return carry_out(store, row, window, policy, plan, now, question)


def carry_out(
    store: Store,
    row: Row,
    window: Window,
    policy: Policy,
    plan: Plan,
    now: float,
    question: str | None = None,
) -> Compacted:
    """Runs a plan on a snapshot and files the outcome. With a `question`, remembers the policy."""
    revision, record = plan(window), None
    remembered = policy.model_dump_json() if question else row.policy
    with store.reading() as db:
        has_orphans = bool(row.window_id and losses.unrecorded(db, row.id))
    if revision is None and not has_orphans and row.policy == remembered:
        return Compacted(window.tokens, True, None)
    with store.writing() as db:
        latest = conversations.require(db, row.name)
        if overtaken := latest != row:
            row, window = latest, store.windows.current(db, latest)
            revision = plan(window)
        orphans = losses.unrecorded(db, row.id)
        if revision is None and not orphans:
            row = conversations.update(db, row, policy=remembered, settled=None)
        else:
            revision = without_paths(revision or Revision(window, window), policy)
            window_id, record = _file(store, db, row, policy, revision, orphans, now)
            window = revision.after
            # A summary that failed, or that knew nothing of the latest messages, is not final.
            is_unfinished = isinstance(policy, SummarizeOldest) and (revision.note or overtaken)
            settled = None if is_unfinished else question
            row = conversations.update(
                db,
                row,
                policy=remembered,
                settled=settled,
                window_id=window_id,
                tokens=window.tokens,
            )
    store.windows.remember(row, window)
    if record and policy.retention == "discard":
        store.windows.evict(row.id)
        store.scrub()
    return Compacted(window.tokens, not dropping.is_over(window, policy), record)


def _file(
    store: Store,
    db: Connection,
    row: Row,
    policy: Policy,
    revision: Revision,
    orphans: list[int],
    now: float,
) -> tuple[int, WindowRecord]:
    unsent = messages.load_pieces(db, row.id, revision.before.format, orphans)
    window_id = store.file(db, row, revision, archives=policy.retention == "conversation")
    record = records.insert(db, row, window_id, now, record_fields(revision, policy, unsent))
    losses.assign(db, row.id, record.id)
    if policy.retention == "discard":
        dropped = [piece.number for turn in revision.dropped for piece in turn.pieces]
        erasure.discard(db, row, revision.after, dropped + orphans)
    return window_id, record


def _plan(window: Window, policy: Policy, cold: bool, focus: str) -> Plan:
    if isinstance(policy, Distill):
        return partial(distill.distill, policy=policy, cold=cold, focus=focus)
    if isinstance(policy, SummarizeOldest):
        request = summarizing.request_summary(window, policy)
        answer = ask_summarizer(policy, request.prompt) if request else None
        return partial(summarizing.fold, policy=policy, request=request, answer=answer)
    if isinstance(policy, SlidingWindow):
        return partial(dropping.sliding_window, policy=policy)
    return partial(dropping.token_budget, policy=policy)
