"""Each model call's prompt beside the one that it would have had with no management."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from windowkeeper.accounts.unmanaged import Unmanaged
from windowkeeper.ledger.layouts import Contents, Layouts
from windowkeeper.ledger.model_calls import Call
from windowkeeper.ledger.usage import PartFacts
from windowkeeper.window.pieces import Order

CARRIERS = {"result": "result", "last user": "user", "both users": "user"}  # by a notice's seat


@dataclass(frozen=True)
class ModelCall:
    name: str
    stored: Call
    tokens: int  # of its prompt
    cached_tokens: int
    rewritten_tokens: int  # behind an edit, so that the cache had to take them again
    unmanaged_tokens: int
    unmanaged_cached_tokens: int
    only_reads_back: bool  # so with no management it would not have been made


def prompts(
    layouts: Layouts, calls: Mapping[str, Call], unmanaged: Unmanaged, back: set[int]
) -> list[ModelCall]:
    """`back` are the calls that read back."""
    reading = _reading_steps(layouts.parts, back)
    made: list[ModelCall] = []
    last_made_anyway: Call | None = None
    for name, call in calls.items():
        cached, rewritten = _cached(layouts, made[-1].stored, call) if made else (0, 0)
        whole = unmanaged.tokens(call)
        whole_cached = unmanaged.cached(last_made_anyway, call) if last_made_anyway else 0
        reads_back = (call.iteration, call.last_part + 1) in reading
        sent = (call.window_tokens, cached, rewritten)
        made.append(ModelCall(name, call, *sent, whole, whole_cached, reads_back))
        last_made_anyway = last_made_anyway if reads_back else call
    return made


def _cached(layouts: Layouts, earlier: Call, call: Call) -> tuple[int, int]:
    """The tokens at the start of a prompt that the one before had too, and the old ones behind."""
    if not call.starts_like(earlier):
        return 0, 0
    shared = min(earlier.window_tokens, call.window_tokens)
    if call.window_id == earlier.window_id:
        return shared, 0
    before = layouts.contents(earlier.window_id, earlier.last_part)
    after = layouts.contents(call.window_id, earlier.last_part)
    changes = before.items() ^ after.items()
    if not changes:
        return shared, 0
    first = min(_place(layouts, item, before if item in before else after) for item, _ in changes)
    gone, rewritten = (
        layouts.size(pair for pair in contents.items() if layouts.order(pair[0]) >= first)
        for contents in (before, after)
    )
    return max(0, min(shared, earlier.window_tokens - gone)), rewritten


def _place(layouts: Layouts, item: int, contents: Contents) -> Order:
    """Where an item is sent. A notice may be part of a message before its gap."""
    order = layouts.order(item)
    if item > 0 or not (kind := CARRIERS.get(layouts.notices[item].seat)):
        return order
    parts = (layouts.parts[other] for other in contents if other > 0)
    return max((p.order for p in parts if p.kind == kind and p.order < order), default=order)


def _reading_steps(parts: Mapping[int, PartFacts], back: set[int]) -> set[tuple[int, int]]:
    """The iteration and first part of each step whose calls are all read-backs."""
    calls = [part for part in parts.values() if part.kind == "call"]
    others = {call.turn for call in calls if call.number not in back}
    return {(call.iteration, call.turn) for call in calls if call.turn not in others}
