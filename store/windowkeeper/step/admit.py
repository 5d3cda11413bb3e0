"""Storing one tool result, and shortening it before the model first sees it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from windowkeeper.formats.base import Message
from windowkeeper.hosts import host_named
from windowkeeper.ledger.store import Store
from windowkeeper.step.append import append
from windowkeeper.step.batch import Batch
from windowkeeper.step.compact import carry_out
from windowkeeper.step.intake import read_batch
from windowkeeper.strategies.admit import Limit, admit
from windowkeeper.window.names import is_among
from windowkeeper.window.read_backs import is_read_back


def may_admit(store: Store, name: str, batch: Batch, keep_tools: Sequence[str]) -> bool:
    """Whether the last result answers an open call, of a tool whose results may be shortened."""
    _, entries = read_batch(batch.messages, batch.format)
    parts = [part for entry in entries for part in entry.parts]
    calls = [part for part in parts if part.kind == "call"]
    if not calls:
        turns = store.snapshot(name)[1].turns
        calls = [call.part for turn in turns for call in turn.open_calls]
    kept = [*keep_tools, *host_named(batch.origin.host).kept_tools]
    return any(
        call.call_id == parts[-1].call_id
        and not is_among(call.name, kept)
        and not is_read_back(call.name, call.text, [str(store.home)])
        for call in calls
    )


def admit_result(
    store: Store, name: str, batch: Batch, limit: Limit | None, now: float
) -> Message | None:
    """The message to send in place of the batch's last, or None if that stays as it is."""
    row, window, *_ = append(store, name, batch, now)
    result = max(window.pieces, key=lambda piece: piece.number)
    plan = partial(admit, result=result, limit=limit, in_view=row.kind != "results")
    row, window, _ = carry_out(store, row, window, plan, "shorten_result", now)
    store.restore_files(row, window)
    if edit := window.edits.get(result.number):
        return window.format.rewrite(result.entry.message, result.index, edit.text, keep_media=True)
    return None
