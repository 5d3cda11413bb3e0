"""The model calls that a batch tells of, and the window that each of them was sent."""

from __future__ import annotations

from dataclasses import replace
from itertools import groupby
from operator import attrgetter

from windowkeeper.ledger import model_calls
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import Connection
from windowkeeper.ledger.model_calls import Call, Source
from windowkeeper.ledger.store import Store
from windowkeeper.step.batch import Batch
from windowkeeper.tokens import MESSAGE_OVERHEAD
from windowkeeper.window.calibration import Calibration
from windowkeeper.window.pieces import Piece
from windowkeeper.window.window import Window

State = tuple[Row, Window]


def note_request(db: Connection, state: State, batch: Batch, now: float) -> None:
    """A request is a call. The steps in its history were calls when their own requests came."""
    if batch.request and batch.is_sent:
        model_calls.add(db, state[0].id, _call(state, "request", now))


def note_steps(db: Connection, state: State, added: list[Piece], is_before: bool) -> None:
    """Each model step among appended pieces is a call.

    `state` is from before they came. After a rewind it is from after, since the window that they
    go on from was never stored.
    """
    row, window = state
    is_known = is_before and window.pieces and row.kind != "saved"
    messages = [list(pieces) for _, pieces in groupby(added, attrgetter("entry"))]
    sizes = [MESSAGE_OVERHEAD + sum(piece.tokens for piece in pieces) for pieces in messages]
    opens_step = [first.by_model and first.turn == first.number for first, *_ in messages]
    growth = 0 if is_before else -sum(sizes)
    iteration = row.iteration if is_before else row.iteration - sum(opens_step)
    for (first, *_), size, is_step in zip(messages, sizes, opens_step, strict=True):
        if is_step:
            call = _call(state, "step" if is_known else "history", first.entry.created_at, growth)
            iteration += 1
            call = call._replace(last_part=first.number - 1, iteration=iteration)
            model_calls.add(db, row.id, call)
        growth += size


def sent_at(store: Store, db: Connection, row: Row, name: int | str) -> Window:
    call = model_calls.require(db, row, name)
    then = replace(row, format=call.format, preamble=call.preamble)
    window = store.windows.load(db, then, call.window_id, call.last_part)
    # A message that was replaced by the batch which brought the answer was sent as it had been.
    covered = model_calls.covered_by(db, call)
    pieces = [piece for piece in window.pieces if (piece.new_row or 0) <= covered]
    return replace(window, pieces=pieces, calibration=Calibration())


def _call(state: State, source: Source, now: float, growth: int = 0) -> Call:
    row, window = state
    return Call(
        history_version=row.history_version,
        last_part=row.last_part,
        iteration=row.iteration + 1,
        created_at=now,
        source=source,
        format=row.format,
        preamble=row.preamble,
        window_id=row.window_id,
        window_tokens=window.size + growth,
        estimated_tokens=window.calibration.estimate(window.size + growth),
        budget_tokens=row.options.get("budget_tokens"),
        whole_tokens=row.history_tokens + window.preamble.tokens + growth,
    )
