"""What managing a window saved, net of what it cost. It can come out negative."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import pairwise
from pathlib import Path

from windowkeeper.accounts.price import CACHE_READ, CACHE_WRITE, price
from windowkeeper.ledger import preambles, records, usage
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import Connection
from windowkeeper.window.record import WindowRecord

METHOD = (
    "Bills are estimates, in plain input tokens by our own count. Each model call pays "
    f"{CACHE_READ} for the start of its prompt that is unchanged since the call before, and "
    f"{CACHE_WRITE} for the rest, so an edit is charged for all that it makes the provider cache "
    "again. The unmanaged bill is for sending everything every time, even past a model's limit, "
    "less what the model read back and the calls that did only that. A result that the host would "
    "have cut to a preview counts at the size of our excerpt. A host that compacts by "
    "itself would have saved part of this anyway. A summariser's tokens count at 1. The cache is "
    "taken to stay warm, and output is not counted. What `wrap` cut is counted apart, once, since "
    "its prompts and read-backs are not seen."
)


@dataclass(frozen=True)
class ModelCall:
    iteration: int
    tokens: int  # of the window that it was sent
    cached_tokens: int
    measured_tokens: int | None  # the provider's count of the whole prompt
    unmanaged_tokens: int
    only_reads_back: bool
    lost_cache: bool  # the caller had changed the start of its prompt


@dataclass(frozen=True)
class Savings:
    model_calls: int = 0
    records: int = 0
    sent_tokens: int = 0
    unmanaged_tokens: int = 0
    cache_tokens_rewritten: int = 0
    read_back_tokens: int = 0
    summarizer_tokens: int = 0
    bill: int = 0
    unmanaged_bill: int = 0
    saved: int = 0  # the unmanaged bill less the bill
    shortened_tokens: int = 0  # by `shorten_result`; in neither bill

    def __add__(self, other: Savings) -> Savings:
        return Savings(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))

    @property
    def verdict(self) -> str:
        if not self.saved:
            return "Estimated bill: the same as unmanaged."
        share = abs(self.saved) / max(1, self.unmanaged_bill)
        way = "lower" if self.saved > 0 else "higher"
        return f"Estimated bill: {share:.1%} {way} than unmanaged."


@dataclass(frozen=True)
class Stats:
    total: Savings
    conversations: dict[str, Savings]  # the most recently added to first
    method: str = METHOD


@dataclass(frozen=True)
class Account:
    """One conversation's calls and records, oldest first, and what they come to."""

    calls: list[ModelCall]
    records: list[WindowRecord]
    savings: Savings
    unmanaged_size: int = 0  # of the window now


def stats(db: Connection, home: Path, rows: Sequence[Row]) -> Stats:
    each = {row.name: account(db, home, row).savings for row in rows}
    return Stats(sum(each.values(), Savings()), each)


def account(db: Connection, home: Path, row: Row) -> Account:
    made = records.newest(db, records.Filter(row.id), sys.maxsize)[::-1]
    if row.kind == "results":
        shortened = sum(record.tokens_before - record.tokens_after for record in made)
        return Account([], made, Savings(records=len(made), shortened_tokens=shortened))
    rewritten: Counter[int] = Counter()
    never_sent = usage.never_sent(db, row)
    if row.kind == "followed":
        never_sent += usage.said_again(db, row)
    for record in made:
        rewritten[record.iteration] += record.cache_tokens_rewritten
    back = usage.read_backs(db, home, row)
    said = usage.message_sizes(db, row)
    on_arrival, only_ours = usage.shortened_on_arrival(db, row), back.tokens + never_sent
    reading_steps = back.whole_steps
    if row.kind == "saved":
        # The host sent its own window, whatever was done to ours.
        said = [message._replace(window_tokens=message.whole_tokens) for message in said]
        reading_steps = set()
        on_arrival = rewritten = only_ours = Counter()
    calls = _calls(said, on_arrival, rewritten, only_ours, reading_steps)
    costs = [record.summary for record in made if record.summary]
    summarizer = sum((c.get("input_tokens") or 0) + (c.get("output_tokens") or 0) for c in costs)
    sent = sum(call.tokens for call in calls)
    bill = round(price(sent, sum(call.cached_tokens for call in calls))) + summarizer
    # Left alone, each prompt is the start of the next, unless the caller changed it.
    made_anyway = [call for call in calls if not call.only_reads_back]
    unmanaged = [call.unmanaged_tokens for call in made_anyway]
    cached = sum(a.unmanaged_tokens for a, b in pairwise(made_anyway) if not b.lost_cache)
    unmanaged_bill = round(price(sum(unmanaged), cached))
    savings = Savings(
        model_calls=len(calls),
        records=len(made),
        sent_tokens=sent,
        unmanaged_tokens=sum(unmanaged),
        cache_tokens_rewritten=sum(rewritten[call.iteration - 1] for call in calls),
        read_back_tokens=back.tokens.total(),
        summarizer_tokens=summarizer,
        bill=bill,
        unmanaged_bill=unmanaged_bill,
        saved=unmanaged_bill - bill,
    )
    preamble = preambles.current(db, row)
    return Account(calls, made, savings, preamble.tokens + row.history_tokens - only_ours.total())


def _calls(
    said: list[usage.MessageSize],
    shortened: Counter[int],
    rewritten: Counter[int],
    only_ours: Counter[int],
    reading_steps: set[int],
) -> list[ModelCall]:
    """`only_ours` are the ledger's tokens that no unmanaged prompt would have had."""
    calls: list[ModelCall] = []
    ours = new = previous = 0
    for iteration, tokens, sent, measured, whole, lost_cache in said:
        if sent is not None:
            before = iteration - 1
            ours += only_ours[before]
            fresh = new - shortened[before] + rewritten[before]
            cached = 0 if lost_cache else max(0, min(previous, sent - fresh))
            facts = ((whole or 0) - ours, iteration in reading_steps, bool(lost_cache))
            calls.append(ModelCall(iteration, sent, cached, measured, *facts))
            new, previous = 0, sent
        new += tokens
    return calls
