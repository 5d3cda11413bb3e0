"""Adding new messages to the end of the ledger and of the window."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import astuple, replace
from typing import NamedTuple

from windowkeeper.hosts import host_named
from windowkeeper.ledger import messages
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import Connection
from windowkeeper.ledger.messages import NewMessage
from windowkeeper.ledger.store import Store
from windowkeeper.step.intake import Incoming
from windowkeeper.step.preamble import deferred_tokens
from windowkeeper.tokens import MESSAGE_OVERHEAD
from windowkeeper.window.linker import Linker
from windowkeeper.window.pieces import Entry, Piece
from windowkeeper.window.preamble import Preamble
from windowkeeper.window.turns import is_users_own
from windowkeeper.window.window import Window, last_summary

TITLE = 80  # characters


class Report(NamedTuple):
    """About the prompt that was last sent, which the first new model step answers."""

    tokens: int | None  # by the provider's count, if it has said
    window_tokens: int


def extend(
    store: Store,
    db: Connection,
    row: Row,
    window: Window,
    new: Sequence[tuple[Entry, Incoming]],
    report: Report,
    preamble: Preamble,
) -> tuple[Row, Window, list[Piece]]:
    linker = _linker(store, row, window)
    iteration, calibration = row.iteration, window.calibration
    growth, start = 0, report.window_tokens - window.ignored_size  # their sum is the prompt so far
    rows: list[NewMessage] = []

    def with_definitions(piece: Piece) -> Piece:
        if not piece.part.pinned:
            return piece
        names = window.format.loaded_tools(piece.entry.message, piece.index)
        loaded = deferred_tokens(db, row, preamble, names) if names else 0
        return replace(piece, tokens=piece.tokens + loaded)

    for entry, incoming in new:
        first_part, pieces = linker.last_number + 1, list(map(with_definitions, linker.link(entry)))
        if pieces and pieces[0].by_model and pieces[0].turn == pieces[0].number:
            iteration += 1
            calibration = replace(calibration, asked=start + growth)
        if summary := last_summary(pieces):  # the step answered that, and nothing before it
            start = preamble.tokens - growth
            calibration = replace(calibration, asked=preamble.tokens + summary.tokens)
        tokens = sum(piece.tokens for piece in pieces) + (MESSAGE_OVERHEAD if pieces else 0)
        growth += tokens
        facts = (iteration, tokens, first_part, pieces)
        rows.append(NewMessage(entry, incoming.body, incoming.digest, *facts))
    if report.tokens:
        asked = calibration.asked or start + growth
        calibration = calibration.with_report(asked, report.tokens)
    for message in rows:
        messages.insert(db, row.id, message)
    added = [piece for message in rows for piece in message.pieces]
    row = replace(
        row,
        title=row.title or _title(row, added),
        total=row.total + len(rows),
        history_tokens=row.history_tokens + growth,
        iteration=iteration,
        last_part=linker.last_number,
        calibration=json.dumps(astuple(calibration)),
        preamble=json.dumps(preamble.ids),
    )
    longer = window.extended(added, iteration, calibration, preamble)
    store.windows.linkers[longer] = linker
    return row, longer, added


def _linker(store: Store, row: Row, window: Window) -> Linker:
    def name_of_stored_call(call_id: str) -> str | None:
        with store.reading() as db:
            return messages.name_of_call(db, row.id, call_id)

    if kept := store.windows.linkers.pop(window, None):
        return kept
    ends_in_gap = any(window.place_of(gap.at) == len(window.pieces) for gap in window.gaps)
    return Linker(window.format, window.pieces, row.last_part, name_of_stored_call, ends_in_gap)


def _title(row: Row, pieces: Sequence[Piece]) -> str | None:
    said = (piece.part.text for piece in pieces if is_users_own(piece.part) and piece.part.text)
    typed = host_named(row.host).as_typed(next(said, ""))
    return " ".join(typed[: 4 * TITLE].split())[:TITLE] or None
