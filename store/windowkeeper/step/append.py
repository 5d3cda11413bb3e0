"""Storing new messages: skipping those that are there, rewinding, and reading the usage."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any

from windowkeeper import formats
from windowkeeper.errors import HistoryConflictError, InputError
from windowkeeper.formats import cache_marks
from windowkeeper.hosts import host_named
from windowkeeper.ledger import conversations, messages, windows
from windowkeeper.ledger.conversations import Kind, Row
from windowkeeper.ledger.database import Connection, timestamp
from windowkeeper.ledger.store import Store
from windowkeeper.step.intake import Incoming, check_total
from windowkeeper.step.rewind import rewind
from windowkeeper.tokens import MESSAGE_OVERHEAD
from windowkeeper.window.linker import Linker
from windowkeeper.window.pieces import Entry, Piece
from windowkeeper.window.revision import outdates_thinking, revise, without_thinking
from windowkeeper.window.turns import is_users_own
from windowkeeper.window.window import Window

TITLE = 80  # characters


@dataclass(frozen=True)
class Appended:
    stored: int  # messages that were new
    total: int  # in the ledger
    tokens: int  # of the window


@dataclass(frozen=True)
class Origin:
    """Where messages come from."""

    host: str | None = None
    project: str | None = None
    kind: Kind = "managed"


@dataclass(frozen=True)
class Batch:
    messages: Sequence[Incoming]
    format: str | None = None
    origin: Origin = Origin()
    usage: Mapping[str, Any] | None = None
    at: int | None = None
    rewind: bool = False
    times: Sequence[float] | None = None  # of each message, in seconds since the epoch


def append(store: Store, name: str, batch: Batch, now: float) -> tuple[Row, Window, int]:
    """The conversation afterwards, and how many of the messages were new."""
    with store.writing() as db:
        row = conversations.find(db, name) or conversations.create(db, name, now)
        row, window = _with_format(store, db, _with_origin(db, row, batch.origin), batch)
        reported = None if batch.usage is None else formats.prompt_tokens(row.format, batch.usage)
        skipped = _already_stored(db, row, batch)
        stored = len(batch.messages) - skipped
        is_retry = skipped and not stored  # so its usage is stale, and it rewinds nothing
        position = row.total if batch.at is None else batch.at + skipped
        rewinds = batch.rewind and position < row.total and not is_retry
        check_total(position + stored)
        coming = [
            batch.messages[index].entry(
                window.format, row.host, index, batch.times[index] if batch.times else now
            )
            for index in range(skipped, len(batch.messages))
        ]
        if rewinds:
            row, window = rewind(db, row, window, position, coming)
        if stored or rewinds or (reported and not is_retry):
            linker = _linker(store, row, window)
            row, window, added = _extend(db, row, window, linker, batch, coming, reported)
            store.windows.linkers[window] = linker
            if outdates_thinking(window, added):
                row, window = _drop_thinking(db, row, window)
            if any(piece.is_orphan for piece in (window.pieces if rewinds else added)):
                row, window = _drop_orphans(store, db, row, window)
            changes = {name: getattr(row, name) for name in _CHANGED}
            row = conversations.update(
                db, row, **changes, tokens=window.tokens, settled=None, updated_at=timestamp(now)
            )
    store.windows.remember(row, window)
    return row, window, stored


_CHANGED = ("title", "total", "iteration", "last_part", "marks", "calibration", "window_id")


def _with_origin(db: Connection, row: Row, origin: Origin) -> Row:
    host, project = origin.host or row.host, origin.project or row.project
    # One result, or a few messages by hand, do not change who makes a conversation's windows.
    kind = origin.kind if not row.total or origin.kind in ("followed", "saved") else row.kind
    if (host, project, kind) == (row.host, row.project, row.kind):
        return row
    return conversations.update(db, row, host=host, project=project, kind=kind)


def _with_format(store: Store, db: Connection, row: Row, batch: Batch) -> tuple[Row, Window]:
    if batch.format and row.format and batch.format != row.format:
        formats.format_named(batch.format)
        raise InputError(f"format is {batch.format!r}, but the conversation is in {row.format}")
    known = row.format if batch.format is None else batch.format
    name = formats.settle_format(known, (incoming.message for incoming in batch.messages))
    if name != row.format:
        row = conversations.update(db, row, format=name)
    try:
        return row, store.windows.current(db, row)
    except InputError as error:
        raise InputError(f"the messages stored earlier are not {name}: {error}") from None


def _already_stored(db: Connection, row: Row, batch: Batch) -> int:
    if batch.at is None:
        if batch.rewind:
            raise InputError("rewind needs `at`, the position of the first message given")
        return 0
    if type(batch.at) is not int or not 0 <= batch.at <= row.total:
        raise InputError(f"at is {batch.at!r:.60}; allowed: 0 to {row.total}, the messages stored")
    stored = messages.digests(db, row.id, batch.at, len(batch.messages))
    for index, digest in enumerate(stored):
        if digest != batch.messages[index].digest:
            if batch.rewind:
                return index
            raise HistoryConflictError(
                f"messages[{index}] differs from the message stored at position "
                f"{batch.at + index}; set rewind to go on from there"
            )
    return len(stored)


def _linker(store: Store, row: Row, window: Window) -> Linker:
    def name_of_stored_call(call_id: str) -> str | None:
        with store.reading() as db:
            return messages.name_of_call(db, row.id, call_id)

    if kept := store.windows.linkers.pop(window, None):
        return kept
    ends_in_gap = any(window.place_of(gap.at) == len(window.pieces) for gap in window.gaps)
    return Linker(window.format, window.pieces, row.last_part, name_of_stored_call, ends_in_gap)


def _extend(
    db: Connection,
    row: Row,
    window: Window,
    linker: Linker,
    batch: Batch,
    coming: list[Entry],
    reported: int | None,
) -> tuple[Row, Window, list[Piece]]:
    """`coming` is the end of the batch: its messages that are not stored yet, as read."""
    size, iteration, calibration = window.size, row.iteration, window.calibration
    new: list[messages.NewMessage] = []
    for index, entry in enumerate(coming, len(batch.messages) - len(coming)):
        incoming, first_part = batch.messages[index], linker.last_number + 1
        pieces = linker.link(entry)
        is_call = bool(pieces) and pieces[0].by_model and pieces[0].turn == pieces[0].number
        if is_call:
            iteration, calibration = iteration + 1, replace(calibration, asked=size)
        tokens = sum(piece.tokens for piece in pieces) + MESSAGE_OVERHEAD * bool(pieces)
        new.append(
            messages.NewMessage(
                position=row.total + len(new),
                body=incoming.body,
                digest=incoming.digest,
                created_at=entry.created_at,
                iteration=iteration,
                tokens=tokens,
                first_part=first_part,
                pieces=pieces,
                window_tokens=size if is_call else None,
            )
        )
        size += tokens
    added = [piece for message in new for piece in message.pieces]
    if reported:
        ours = size if calibration.asked is None else calibration.asked
        calibration = calibration.with_report(ours, reported)
        steps = [index for index, message in enumerate(new) if message.window_tokens is not None]
        if steps:
            new[steps[-1]] = replace(new[steps[-1]], measured_tokens=reported)
    for message in new:
        messages.insert(db, row.id, message)
    marks = sum(1 for incoming in batch.messages for _ in cache_marks.marks(incoming.message))
    row = replace(
        row,
        title=row.title or _title(row, added),
        total=row.total + len(new),
        iteration=iteration,
        last_part=linker.last_number,
        marks=max(row.marks, marks),
        calibration=json.dumps(astuple(calibration)),
    )
    return row, window.extended(added, iteration, calibration), added


def _drop_thinking(db: Connection, row: Row, window: Window) -> tuple[Row, Window]:
    after = without_thinking(window)
    return replace(row, window_id=windows.save(db, row.id, row.last_part, window, after)), after


def _drop_orphans(store: Store, db: Connection, row: Row, window: Window) -> tuple[Row, Window]:
    """No provider takes a result without its call, so it leaves before any window is sent."""
    revision = revise(window, [turn for turn in window.turns if turn.speaker == "orphan"])
    window_id = store.file(db, row, revision)
    return replace(row, window_id=window_id), revision.after


def _title(row: Row, pieces: Sequence[Piece]) -> str | None:
    said = (piece.part.text for piece in pieces if is_users_own(piece.part) and piece.part.text)
    typed = host_named(row.host).as_typed(next(said, ""))
    return " ".join(typed[: 4 * TITLE].split())[:TITLE] or None
