"""`prepare_request`: a request with the whole history goes in, and the one to send comes out."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from windowkeeper.formats.base import Message
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import Connection
from windowkeeper.ledger.store import Store
from windowkeeper.step.append import append, append_within
from windowkeeper.step.batch import Batch
from windowkeeper.step.compact import compact
from windowkeeper.step.intake import copied
from windowkeeper.step.request import Request
from windowkeeper.strategies.drop import is_over
from windowkeeper.window.outgoing import messages_of
from windowkeeper.window.policy import Policy
from windowkeeper.window.record import WindowRecord
from windowkeeper.window.window import Window


@dataclass(frozen=True)
class Prepared:
    request: dict[str, Any]
    tokens: int  # of the whole prompt: the preamble and the window
    fits: bool
    record: WindowRecord | None  # None when there was nothing to do


def prepare(
    store: Store,
    name: str,
    request: Request,
    batch: Batch,
    policy: Policy,
    now: float,
    copy: bool = True,
) -> Prepared:
    """`batch` has the whole request. Without `copy`, unedited messages are the batch's own."""
    stored = append(store, name, batch, now)

    def latest(db: Connection) -> tuple[Row, Window]:
        # Another caller may have sent another history meanwhile. This request is still the truth.
        nonlocal stored
        stored = append_within(store, db, name, replace(batch, usage=None), now)
        return stored.row, stored.window

    row, window, record = compact(store, stored.row, stored.window, policy, now, latest=latest)
    store.restore_files(row, window)
    assert stored.history is not None
    # The request's own spelling is sent, since callers move their cache marks at every call.
    given: list[Message] = [one.message for one in batch.messages]
    opening = len(window.preamble.messages)
    spelling = dict(zip(stored.history.positions, given[opening:], strict=True))
    sent = [*given[:opening], *messages_of(window, spelling)]
    prepared = dict(request.body)
    if isinstance(prepared[request.key], list | tuple) or sent != given:  # a bare text stays one
        prepared[request.key] = copied(sent) if copy else sent
    return Prepared(prepared, window.tokens, not is_over(window, policy), record)
