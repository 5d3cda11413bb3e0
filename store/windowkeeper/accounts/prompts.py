"""Each model call's prompt beside the one that it would have had with no management."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from operator import attrgetter

from windowkeeper.ledger.layouts import Contents, Layouts
from windowkeeper.ledger.model_calls import Call
from windowkeeper.ledger.usage import PartFacts
from windowkeeper.tokens import MESSAGE_OVERHEAD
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
    layouts: Layouts, calls: Mapping[str, Call], only_ours: Mapping[int, int], back: set[int]
) -> list[ModelCall]:
    """`only_ours` has, by part, the tokens that only management brought. `back` are read-backs."""
    unmanaged = _Unmanaged(layouts.parts, only_ours)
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
    if not _start_alike(earlier, call):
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


def _start_alike(earlier: Call, call: Call) -> bool:
    """Whether they went to one provider with one preamble, so that a cache could serve at all."""
    is_one_format = earlier.format in (None, call.format)
    return is_one_format and (earlier.preamble or "[]") == (call.preamble or "[]")


class _Unmanaged:
    """The prompts of a caller who sends its whole history."""

    def __init__(self, parts: Mapping[int, PartFacts], only_ours: Mapping[int, int]) -> None:
        self._ours = {parts[row]: tokens for row, tokens in only_ours.items()}
        self._in_order = sorted(parts.values(), key=attrgetter("order"))
        self._left_after: dict[int | None, list[PartFacts]] = defaultdict(list)
        for part in self._in_order:
            self._left_after[part.left_after].append(part)

    def tokens(self, call: Call) -> int:
        return call.whole_tokens - sum(n for part, n in self._ours.items() if _was_in(part, call))

    def cached(self, earlier: Call, call: Call) -> int:
        """The earlier prompt, up to the first message that the caller has since taken out."""
        if not _start_alike(earlier, call):
            return 0
        versions = range(earlier.history_version, call.history_version)
        gone = [p for v in versions for p in self._left_after.get(v, []) if _was_in(p, earlier)]
        end = (earlier.last_part + 1, 0)
        start, stop = (
            bisect_left(self._in_order, order, key=attrgetter("order"))
            for order in (min((part.order for part in gone), default=end), end)
        )
        behind = [part for part in self._in_order[start:stop] if _was_in(part, earlier)]
        size = sum(part.tokens - self._ours.get(part, 0) for part in behind)
        size += MESSAGE_OVERHEAD * len({part.message for part in behind})
        return max(0, min(self.tokens(earlier) - size, self.tokens(call)))


def _was_in(part: PartFacts, call: Call) -> bool:
    """Whether the history had the part when the call was made."""
    has_left = part.left_after is not None and part.left_after < call.history_version
    return part.stored_as <= call.last_part and not has_left and call.format in (None, part.format)


def _reading_steps(parts: Mapping[int, PartFacts], back: set[int]) -> set[tuple[int, int]]:
    """The iteration and first part of each step whose calls are all read-backs."""
    calls = [part for part in parts.values() if part.kind == "call"]
    others = {call.turn for call in calls if call.number not in back}
    return {(call.iteration, call.turn) for call in calls if call.turn not in others}
