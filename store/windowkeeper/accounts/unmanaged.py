"""The prompts of a caller who sends its whole history."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Mapping
from operator import attrgetter

from windowkeeper.ledger.layouts import Layouts
from windowkeeper.ledger.model_calls import Call
from windowkeeper.ledger.usage import PartFacts
from windowkeeper.tokens import MESSAGE_OVERHEAD


class Unmanaged:
    def __init__(
        self,
        parts: Mapping[int, PartFacts],
        only_ours: Mapping[int, int],
        let_go: Mapping[int, int],
    ) -> None:
        """By part: the tokens that only management brought, and when a host let go of it."""
        parts = {**parts, **{n: parts[n]._replace(left_after=v) for n, v in let_go.items()}}
        self._ours = {parts[row]: tokens for row, tokens in only_ours.items()}
        self._in_order = sorted(parts.values(), key=attrgetter("order"))
        self._left_after: dict[int | None, list[PartFacts]] = defaultdict(list)
        for part in self._in_order:
            self._left_after[part.left_after].append(part)
        self._let_go = {v: _size(self._left_after[v]) for v in set(let_go.values())}

    def tokens(self, call: Call) -> int:
        ours = sum(tokens for part, tokens in self._ours.items() if _was_in(part, call))
        let_go = sum(n for version, n in self._let_go.items() if version < call.history_version)
        return call.whole_tokens - ours - let_go

    def cached(self, earlier: Call, call: Call) -> int:
        """The earlier prompt, up to the first message that the caller has since taken out."""
        if not call.starts_like(earlier):
            return 0
        versions = range(earlier.history_version, call.history_version)
        gone = [p for v in versions for p in self._left_after.get(v, []) if _was_in(p, earlier)]
        end = (earlier.last_part + 1, 0)
        start, stop = (
            bisect_left(self._in_order, order, key=attrgetter("order"))
            for order in (min((part.order for part in gone), default=end), end)
        )
        behind = [part for part in self._in_order[start:stop] if _was_in(part, earlier)]
        size = _size(behind) - sum(self._ours.get(part, 0) for part in behind)
        return max(0, min(self.tokens(earlier) - size, self.tokens(call)))


def let_go_by_host(
    layouts: Layouts, hosts_windows: Collection[int], calls: Collection[Call]
) -> dict[int, int]:
    """A followed host's rewinds and summaries are stored as cuts, but they are no saving of ours.

    Each takes all from some point on. Returns, by part, the last version of the history with it.
    """
    let_go: dict[int, int] = {}
    earlier = None
    for window_id, last_part in layouts.last_parts.items():
        if window_id in hosts_windows:
            before, after = (layouts.contents(w, last_part).keys() for w in (earlier, window_id))
            staying = max([0, *after])
            versions = (c.history_version for c in calls if (c.window_id or 0) < window_id)
            if max([0, *before]) > staying:
                gone = layouts.parts.keys() & range(staying + 1, last_part + 1)
                let_go = dict.fromkeys(gone, max(versions, default=-1)) | let_go
        earlier = window_id
    return let_go


def _size(parts: list[PartFacts]) -> int:
    return sum(p.tokens for p in parts) + MESSAGE_OVERHEAD * len({p.message for p in parts})


def _was_in(part: PartFacts, call: Call) -> bool:
    """Whether the history had the part when the call was made."""
    has_left = part.left_after is not None and part.left_after < call.history_version
    return part.stored_as <= call.last_part and not has_left and call.format in (None, part.format)
