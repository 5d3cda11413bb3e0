"""What managing a window saved, net of what it cost. It can come out negative."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

from windowkeeper.accounts.price import CACHE_READ, CACHE_WRITE, price
from windowkeeper.accounts.prompts import ModelCall, prompts
from windowkeeper.accounts.unmanaged import Unmanaged, let_go_by_host
from windowkeeper.ledger import model_calls, records, usage
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import Connection
from windowkeeper.ledger.layouts import Layouts
from windowkeeper.window.record import WindowRecord

METHOD = (
    "Bills are estimates, in plain input tokens by our own count, for the model calls whose "
    f"windows windowkeeper held. Each pays {CACHE_READ} for the start of its prompt that is "
    f"unchanged since the call before, and {CACHE_WRITE} for the rest, so an edit is charged for "
    "all that it makes the provider cache again. The unmanaged bill is for sending everything "
    "every time, even past a model's limit, less what the model read back. A host that compacts "
    "by itself would have saved part of this anyway. The cache is taken to stay warm, and output "
    "is not counted."
)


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
    # Where we see only results, as behind `wrap`. They are in neither bill.
    result_tokens: int = 0
    shortened_tokens: int = 0  # cut from them

    def __add__(self, other: Savings) -> Savings:
        return Savings(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))

    @property
    def has_bill(self) -> bool:
        return bool(self.model_calls or self.bill)

    @property
    def share(self) -> float:
        """Saved of the unmanaged bill, or where there is none, cut from the results."""
        if self.unmanaged_bill:
            return self.saved / self.unmanaged_bill
        return self.shortened_tokens / max(1, self.result_tokens)

    @property
    def verdict(self) -> str:
        if self.model_calls and self.saved:
            way = "lower" if self.saved > 0 else "higher"
            return f"Estimated bill: {abs(self.share):.1%} {way} than unmanaged."
        if self.shortened_tokens:
            share = self.shortened_tokens / self.result_tokens
            return f"Tool results: {share:.1%} smaller, by {self.shortened_tokens:,} tokens."
        if self.model_calls:
            return "Estimated bill: the same as unmanaged."
        if self.result_tokens:
            return "Tool results: none needed shortening."
        return "No model call has been managed."


@dataclass(frozen=True)
class Stats:
    total: Savings
    conversations: dict[str, Savings]  # the most recently added to first
    left_out: int = 0  # conversations that were only stored or imported
    method: str = METHOD


@dataclass(frozen=True)
class Account:
    """One conversation's calls and records, oldest first, and what they come to."""

    calls: list[ModelCall]
    records: list[WindowRecord]
    savings: Savings


def stats(db: Connection, home: Path, rows: Sequence[Row]) -> Stats:
    """Of those that we managed. A session that is stored more than once counts once."""
    sessions: dict[object, list[Row]] = {}
    for row in rows:
        session = (row.host, row.session, row.agent) if row.session else row.id
        sessions.setdefault(session, []).append(row)
    each = {}
    for twins in sessions.values():
        ours = [row for row in twins if row.kind != "saved"]
        found = [(row.name, account(db, home, row, Layouts(db, row)).savings) for row in ours]
        if managed := [pair for pair in found if pair[1].has_bill or pair[1].result_tokens]:
            name, savings = max(managed, key=lambda pair: pair[1].model_calls)
            each[name] = savings
    return Stats(sum(each.values(), Savings()), each, len(sessions) - len(each))


def account(db: Connection, home: Path, row: Row, layouts: Layouts) -> Account:
    made = records.newest(db, records.Filter(row.id), sys.maxsize)[::-1]
    parts, never_sent = layouts.parts.values(), usage.never_sent(db, row)
    if row.kind == "results":
        unseen = sum(never_sent.values())
        results = sum(part.tokens for part in parts if part.kind == "result") - unseen
        cut = sum(record.tokens_before - record.tokens_after for record in made) - unseen
        return Account([], made, Savings(0, len(made), result_tokens=results, shortened_tokens=cut))
    back = usage.read_backs(db, home, row)
    read = {p.stored_as: p.tokens for p in parts if (p.call or p.number) in back}
    stored, only_ours, let_go = model_calls.by_name(db, row.id), read | never_sent, {}
    if row.kind == "followed":
        only_ours = usage.said_again(db, row) | only_ours
        filed = zip(records.by_window(db, row), made, strict=True)
        hosts_windows = {window_id for window_id, record in filed if record.strategy == "host"}
        let_go = let_go_by_host(layouts, hosts_windows, stored.values())
    calls = prompts(layouts, stored, Unmanaged(layouts.parts, only_ours, let_go), back)
    is_managed = bool(row.policy) or row.kind == "followed"
    billed = [call for call in calls if is_managed and call.stored.source != "history"]
    costs = [record.summary for record in made if record.summary]
    summarizer = sum((c.get("input_tokens") or 0) + (c.get("output_tokens") or 0) for c in costs)
    savings = replace(
        _bills(billed, summarizer), records=len(made), read_back_tokens=sum(read.values())
    )
    return Account(calls, made, savings)


def _bills(calls: list[ModelCall], summarizer: int) -> Savings:
    made_anyway = [call for call in calls if not call.only_reads_back]
    sent = sum(call.tokens for call in calls)
    whole = sum(call.unmanaged_tokens for call in made_anyway)
    bill = round(price(sent, sum(call.cached_tokens for call in calls))) + summarizer
    whole_bill = round(price(whole, sum(call.unmanaged_cached_tokens for call in made_anyway)))
    return Savings(
        model_calls=len(calls),
        sent_tokens=sent,
        unmanaged_tokens=whole,
        cache_tokens_rewritten=sum(call.rewritten_tokens for call in calls),
        summarizer_tokens=summarizer,
        bill=bill,
        unmanaged_bill=whole_bill,
        saved=whole_bill - bill,
    )
