"""Storing messages: skipping those that are there, following changes, and reading the usage."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby, takewhile
from typing import NamedTuple

from windowkeeper import formats
from windowkeeper.errors import HistoryConflictError, InputError
from windowkeeper.hosts import host_named
from windowkeeper.ledger import conversations, erasure, losses, messages, model_calls
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import Connection, timestamp
from windowkeeper.ledger.messages import History
from windowkeeper.ledger.store import Store
from windowkeeper.step.batch import Batch, Origin
from windowkeeper.step.changes import Changes, SameShape, changes
from windowkeeper.step.extend import Report, extend
from windowkeeper.step.intake import Incoming, check_total
from windowkeeper.step.model_calls import note_request, note_steps
from windowkeeper.step.preamble import next_preamble
from windowkeeper.step.supersede import has_same_shape, ready_to_go_on, supersede, switch_format
from windowkeeper.window.pieces import Entry
from windowkeeper.window.revision import (
    Revision,
    first_change,
    outdates_thinking,
    revise,
    without_thinking,
)
from windowkeeper.window.window import Window


@dataclass(frozen=True)
class Appended:
    stored: int  # messages that were new
    total: int  # in the ledger
    tokens: int  # of the window


class Stored(NamedTuple):
    row: Row
    window: Window
    new: int  # messages
    history: History | None  # if the batch was compared with it


def append(store: Store, name: str, batch: Batch, now: float) -> Stored:
    # The next request on the wire has these messages again. If this one is cut, the record's
    # commit syncs them too.
    will_come_again = batch.on_difference == "only extend"
    with store.writing(is_synced=not will_come_again) as db:
        stored = append_within(store, db, name, batch, now)
    store.windows.remember(stored.row, stored.window, stored.history)
    if stored.window.discards:  # it may have erased what was superseded
        store.finish_erasing()
    return stored


def append_within(store: Store, db: Connection, name: str, batch: Batch, now: float) -> Stored:
    row = conversations.find(db, name) or conversations.create(db, name, now)
    has_format = row.format
    row, sent = _with_format(store, db, _with_origin(db, row, batch.origin), batch)
    sent = sent.under(batch.request.policy) if batch.request else sent
    preamble, opening = next_preamble(db, row, sent, batch)
    given = batch.messages[opening:]

    def entry(index: int, position: int) -> Entry:
        one, index = given[index], opening + index
        parts = host_named(row.host).marked(one.read(sent.format, index))
        return Entry(one.message, parts, batch.times[index] if batch.times else now, position)

    def entries_from(first: int) -> list[Entry]:
        shift = messages.next_position(db, row.id) - first
        return [entry(index, shift + index) for index in range(first, len(given))]

    start = _start(row, batch)
    history = None if start == row.total and not batch.request else store.windows.history(db, row)
    changed, gone, replacements = Changes(row.total, 0), [], []
    if history:
        positions = history.positions

        def fits(old: int, new: int) -> bool:
            return has_same_shape(db, row, positions[old], entry(new, positions[old]))

        changed = _changes(history, start, given, opening, batch, sent, fits)
        gone = [positions[index] for index in changed.removed] + positions[changed.kept_until :]
        replacements = [(entry(j, positions[i]), given[j]) for i, j in changed.replaced.items()]
    check_total(row.total - len(gone) + len(given) - changed.new_from)
    is_new = changed.new_from < len(given) or bool(gone)
    # The usage of a retry is stale, and that of another provider is in other tokens.
    is_stale = (given and not is_new) or has_format not in (None, row.format)
    report = Report(None if is_stale else _reported(row, batch), sent.size)
    if not (is_new or replacements or report.tokens) and preamble == sent.preamble:
        note_request(db, (row, sent), batch, now)
        return Stored(row, sent, 0, history)

    before = row, sent
    window, rewinds = sent, changed.kept_until < row.total
    if gone or replacements:
        is_slide = not rewinds and _is_slide(changed.removed, sent)
        row, window = supersede(db, row, sent, gone, replacements, is_slide)
    coming = entries_from(changed.new_from)
    if rewinds:
        window = replace(window, pins_blocked_at=None)
        ready = ready_to_go_on(db, row, window, coming)
        if ready is None and history and start == 0:
            # What it goes on from was erased, but the batch has that text too.
            rest = messages.history(db, row.id).positions
            row, ready = supersede(db, row, window, rest, [], is_slide=False)
            changed, gone, coming = Changes(0, 0), history.positions, entries_from(0)
        window, row = ready or window, replace(row, iteration=messages.last_iteration(db, row.id))
        if row.iteration < sent.iteration:  # the next step does not answer what was last sent
            report = Report(None if batch.request else report.tokens, window.size)
    if batch.request and not (sent.pieces and _count_steps(coming) == 1):
        report = report._replace(tokens=None)  # it may be about any call
    new = list(zip(coming, given[changed.new_from :], strict=True))
    row, after, added = extend(store, db, row, window, new, report, preamble)

    is_reframed = bool(sent.pieces) and preamble.digests != sent.preamble.digests
    outdates_all = is_reframed and (not batch.request or batch.request.signs_preamble)
    if outdates_thinking(after, added) or _is_thinking_stale(sent, window, after, outdates_all):
        after = without_thinking(after)
    if window is not sent or len(after.pieces) < len(window.pieces) + len(added):
        window_id, after = store.file(db, row, Revision(sent, after))
        row = replace(row, window_id=window_id)
    if window is not sent or any(piece.is_orphan for piece in added):
        row, after = _drop_orphans(store, db, row, after)
    if after.discards and (gone or replacements or is_reframed or has_format != row.format):
        erasure.discard(db, conversations.save(db, row), after, [])
        row = conversations.require(db, name)  # its title may have gone too
    row = replace(
        row,
        marks=max(row.marks, sum(one.marks for one in batch.messages)),
        history_version=row.history_version + 1,
        tokens=after.tokens,
        settled=None,
        updated_at=timestamp(now),
    )
    if not batch.request and row.kind != "results":
        note_steps(db, (row, after) if rewinds else before, added, is_before=not rewinds)
    if report.tokens:
        model_calls.measure_latest(db, row.id, report.tokens)
    note_request(db, (row, after), batch, now)
    history = history and _history_after(history, start, gone, coming, given)
    return Stored(conversations.save(db, row), after, len(coming) + len(replacements), history)


def _with_origin(db: Connection, row: Row, origin: Origin) -> Row:
    facts = {name: value for name, value in vars(origin).items() if value}
    # One result, or a few messages by hand, do not change who makes a conversation's windows.
    if row.total and origin.kind not in ("followed", "saved"):
        del facts["kind"]
    changes = {name: value for name, value in facts.items() if value != getattr(row, name)}
    return conversations.update(db, row, **changes) if changes else row


def _with_format(store: Store, db: Connection, row: Row, batch: Batch) -> tuple[Row, Window]:
    claims = [one.claim for one in batch.messages]
    name = formats.settle_format(batch.format or row.format, claims)
    # Plain text messages, which leave the format open, suit every format but Gemini's.
    is_other = name != row.format and (row.format or (name == "gemini" and row.last_part))
    if name and is_other and batch.request:
        return switch_format(store, db, row, name)
    if is_other and row.format:
        raise InputError(f"format is {name!r}, but the conversation is in {row.format}")
    if name != row.format:
        row = conversations.update(db, row, format=name)
    try:
        return row, store.windows.current(db, row)
    except InputError as error:
        raise InputError(f"the messages stored earlier are not {name}: {error}") from None


def _start(row: Row, batch: Batch) -> int:
    if batch.at is None:
        if batch.on_difference == "rewind":
            raise InputError("rewind needs `at`, the position of the first message given")
        return row.total
    if type(batch.at) is not int or not 0 <= batch.at <= row.total:
        raise InputError(f"at is {batch.at!r:.60}; allowed: 0 to {row.total}, the messages stored")
    return batch.at


def _changes(
    history: History,
    start: int,
    given: Sequence[Incoming],
    opening: int,
    batch: Batch,
    window: Window,
    fits: SameShape,
) -> Changes:
    old, new = history.digests, [one.digest for one in given]
    if batch.on_difference == "only extend" and old != new[: len(old)]:
        raise HistoryConflictError("the messages do not extend the stored history")
    overlap = min(len(new), len(old) - start)
    is_stored = old[start : start + overlap] == new[:overlap]
    may_rewind = batch.on_difference == "rewind" and not (is_stored and given)
    if may_rewind and batch.times:  # a message that was said again was said at another time
        same = next((n for n in range(overlap) if old[start + n] != new[n]), overlap)
        return Changes(start + same, same)
    if may_rewind or batch.on_difference == "follow":
        return changes(old, start, new, fits)
    replaced = {}
    for index in range(0 if is_stored else overlap):
        if old[start + index] == new[index]:
            continue
        position = history.positions[start + index]
        is_taken = batch.on_difference == "take system prompt"
        if not (is_taken and _opens_with(window, position) and fits(start + index, index)):
            raise HistoryConflictError(
                f"messages[{opening + index}] differs from the message stored at position "
                f"{start + index}; set rewind to go on from there"
            )
        replaced[start + index] = index
    return Changes(len(old), overlap, replaced=replaced)


def _opens_with(window: Window, position: int) -> bool:
    """Whether the message there is one of the system messages that open the conversation."""
    for piece in window.pieces:
        if piece.part.kind != "system" or piece.entry.position == position:
            return piece.part.kind == "system"
    return False


def _is_slide(removed: list[int], window: Window) -> bool:
    """Whether the oldest messages went, but for the system prompt."""
    opening = takewhile(lambda piece: piece.part.kind == "system", window.pieces)
    first = len({piece.entry for piece in opening})
    return removed == list(range(first, first + len(removed)))


def _count_steps(entries: Sequence[Entry]) -> int:
    speakers = (any(part.by_model for part in entry.parts) for entry in entries)
    return sum(by_model for by_model, _ in groupby(speakers))


def _reported(row: Row, batch: Batch) -> int | None:
    if batch.usage is None:
        return None
    if not batch.request:
        return formats.prompt_tokens(row.format, batch.usage)
    tokens = formats.prompt_tokens(None, batch.usage)  # the call before may have gone elsewhere
    return formats.FORMATS[row.format].prompt_tokens(batch.usage) if row.format else tokens


def _is_thinking_stale(sent: Window, changed: Window, after: Window, outdates_all: bool) -> bool:
    """Whether any thinking was signed over something that has just changed."""
    if not after.format.signs_prefix or after.manual_thinking:
        return False
    change = (0, 0) if outdates_all else None if changed is sent else first_change(sent, changed)
    return change is not None and any(p.is_thinking and p.order >= change for p in after.pieces)


def _drop_orphans(store: Store, db: Connection, row: Row, window: Window) -> tuple[Row, Window]:
    """No provider takes a result without its call, so it leaves before any window is sent."""
    if not (orphans := [turn for turn in window.turns if turn.speaker == "orphan"]):
        return row, window
    revision = revise(window, orphans)
    window_id, window = store.file(db, row, revision)
    losses.insert(db, row.id, revision)
    return replace(row, window_id=window_id), window


def _history_after(
    history: History,
    start: int,
    gone: Sequence[int],
    coming: Sequence[Entry],
    given: Sequence[Incoming],
) -> History:
    superseded = set(gone)
    positions = [p for p in history.positions if p not in superseded] if gone else history.positions
    positions = positions + [entry.position for entry in coming]
    digests = history.digests[:start] + [one.digest for one in given]
    if len(digests) < len(positions):  # the batch ended before the stored history does
        digests += history.digests[len(digests) :]
    return History(positions, digests)
