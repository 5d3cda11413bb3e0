"""Scoring the windows that a manager hands out, by what the real model went on to write."""

from __future__ import annotations

import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, fields, replace
from functools import lru_cache

from windowkeeper.accounts.price import price
from windowkeeper.accounts.replay.needs import PIECE, shows
from windowkeeper.accounts.replay.runs import Run
from windowkeeper.accounts.replay.views import View
from windowkeeper.accounts.replay.work import Work
from windowkeeper.elide.marker import markers_in
from windowkeeper.formats.base import Format, Message

# Takes the messages added since the last model call, and returns the window to send.
Manager = Callable[[list[Message]], list[Message]]

RECENT_CALLS = 6
ESCAPE = re.compile(r"\\+[nrt]")


@dataclass
class Score:
    calls: int = 0
    cold: int = 0  # calls after a pause that let the cache expire
    needy: int = 0  # calls that use something first seen in a tool result
    blind: int = 0  # needy calls whose window lacks one of those things
    offered: int = 0  # distinct word triples in each step's new results
    unread: int = 0  # those missing from the first window that could have shown them
    recent: int = 0  # the model's own last few messages, summed over the calls
    forgot: int = 0  # those missing from the window, or altered in it
    cuts: int = 0  # windows that do not continue the one before
    stale: int = 0  # cuts that show a line which a call, now out of sight, has replaced
    changed: int = 0  # the things that the model had changed, summed over the cuts
    untraced: int = 0  # those that the window does not say were changed
    planned: int = 0  # cuts after the model wrote a plan
    unplanned: int = 0  # those without its latest one
    over: int = 0  # windows above the budget
    invalid: int = 0  # windows that a provider would reject
    unheard: int = 0  # windows that lack something the system or the user said
    markers: int = 0
    tokens: int = 0  # summed over the windows
    largest: int = 0
    bill: float = 0.0  # in plain input tokens
    unmanaged_bill: float = 0.0

    def __add__(self, other: Score) -> Score:
        sums = {f.name: getattr(self, f.name) + getattr(other, f.name) for f in fields(self)}
        return replace(Score(**sums), largest=max(self.largest, other.largest))

    @property
    def percentages(self) -> dict[str, float]:
        return {
            "blind": 100 * self.blind / max(1, self.needy),
            "bill": 100 * self.bill / max(1, self.unmanaged_bill),
            "unread": 100 * self.unread / max(1, self.offered),
            "forgot": 100 * self.forgot / max(1, self.recent),
            "stale": 100 * self.stale / max(1, self.cuts),
            "untraced": 100 * self.untraced / max(1, self.changed),
            "no_plan": 100 * self.unplanned / max(1, self.planned),
        }

    @property
    def markers_per_thousand(self) -> float:
        return 1000 * self.markers / max(1, self.tokens)


def score(run: Run, manager: Manager, budget: int) -> Score:
    result = unmanaged(run, budget)
    result.bill = result.over = result.tokens = result.largest = 0
    window: list[View] = []
    work = Work()
    said: dict[str, None] = {}
    recent: deque[list[View]] = deque(maxlen=RECENT_CALLS)
    for call in run.calls:
        messages = manager(deepcopy([view.message for view in call.new]))
        same = _unchanged(window, messages)
        is_cut = same < len(window)
        window[same:] = [View.of(run.format, deepcopy(message)) for message in messages[same:]]
        work.add(call.new)
        if is_cut:
            _score_cut(result, work, window)
        _charge(result, _size(window), _size(window[:same]), call.cold, budget)

        texts = [text for view in window for text in view.texts]
        whole, readable = set(texts), "\n".join(view.readable for view in window)
        results = (part.text for view in call.new for part in view.of_kind("result"))
        unread = {triple for text in results for triple in _triples(text)}
        result.offered += len(unread)
        for text in reversed(texts):
            unread = unread and unread - _triples(text)
        result.unread += len(unread)
        result.blind += not all(shows(readable, thing) for thing in call.needs)
        shown = {(), *(view.statement for view in window)}
        result.recent += len(recent)
        result.forgot += sum(any(v.statement not in shown for v in answer) for answer in recent)
        said |= {p.text: None for view in call.new for p in view.of_kind("system", "user")}
        result.unheard += any(text not in whole and text not in readable for text in said)
        result.invalid += not is_valid(run.format, window)
        result.markers += sum(len(markers_in(text)) for text in texts)
        recent.append(call.answer)
    return result


def _score_cut(result: Score, work: Work, window: list[View]) -> None:
    result.cuts += 1
    result.stale += work.is_stale(window)
    result.changed += len(work.things)
    result.untraced += len(work.untraced(window))
    result.planned += work.plan is not None
    result.unplanned += work.lacks_plan(window)


def unmanaged(run: Run, budget: int) -> Score:
    """The score of sending everything, which loses nothing."""
    result, size = Score(), 0
    for call in run.calls:
        before, size = size, size + _size(call.new)
        _charge(result, size, before, call.cold, budget)
        result.calls += 1
        result.cold += call.cold
        result.needy += bool(call.needs)
    result.unmanaged_bill = result.bill
    return result


def is_valid(format: Format, window: Iterable[View]) -> bool:
    """Every call is answered, as soon as the format demands, and nothing else is."""
    waiting: Counter[str | None] = Counter()
    after_model = False
    for view in window:
        same_step = after_model and view.by_model and format.joins_model_messages
        interrupts = format.results_follow_calls and not (same_step or view.of_kind("result"))
        if interrupts and waiting.total():
            return False
        for part in view.of_kind("call", "result"):
            if not part.hosted:
                key = part.call_id or part.name
                waiting[key] += 1 if part.kind == "call" else -1
                if waiting[key] < 0:
                    return False
                if not waiting[key]:
                    del waiting[key]
        after_model = view.by_model
    return not waiting


def _charge(result: Score, size: int, unchanged: int, cold: bool, budget: int) -> None:
    result.bill += price(size, 0 if cold else unchanged)
    result.over += size > budget
    result.tokens += size
    result.largest = max(result.largest, size)


def _unchanged(window: Sequence[View], messages: Sequence[Message]) -> int:
    pairs = enumerate(zip(window, messages, strict=False))
    changed = (index for index, (view, message) in pairs if view.message != message)
    return next(changed, min(len(window), len(messages)))


def _size(views: Iterable[View]) -> int:
    return sum(view.size for view in views)


@lru_cache(maxsize=500)
def _triples(text: str) -> frozenset[tuple[str, str, str]]:
    pieces = PIECE.findall(ESCAPE.sub(" ", text))
    return frozenset(zip(pieces, pieces[1:], pieces[2:], strict=False))
