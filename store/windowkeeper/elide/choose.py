"""Spending room by value per token: a lazy greedy cover of the words that the model may need."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from heapq import heapify, heappop, heappush

from windowkeeper.elide.outline import Outline

FULL_MARKER = 24  # tokens, with its path
HOLE = 12  # tokens for one more marker
HOLE_PENALTY = 15  # tokens that a hole is worth avoiding beyond its price: blocks read better


@dataclass(eq=False, slots=True)
class Excerpt:
    """A text, and the units of it chosen so far."""

    outline: Outline
    worth: Sequence[float]  # of each unit, apart from its words
    word_scale: Sequence[float]  # how much each unit's words count
    kept: bytearray = field(init=False)

    def __post_init__(self) -> None:
        self.kept = bytearray(len(self.outline))

    def needed(self, index: int) -> list[int]:
        """The unit, and those that it makes no sense without, that are not yet kept."""
        kept, parents = self.kept, self.outline.parents
        units: list[int] = []
        while index >= 0 and not kept[index] and index not in units:
            units.append(index)
            index = parents[index]
        status = self.outline.exit_status
        if units and status is not None and not kept[status] and status not in units:
            units.append(status)
        return units

    def price(self, units: list[int]) -> tuple[int, int]:
        """The tokens of these units, and the holes that keeping them adds."""
        kept, tokens, last = self.kept, self.outline.tokens, len(self.kept) - 1
        cost = holes = 0
        for index in units:
            cost += tokens[index]
            holes += (
                (index > 0 and not kept[index - 1]) + (index < last and not kept[index + 1]) - 1
            )
            kept[index] = 1
        for index in units:
            kept[index] = 0
        return cost, holes


@dataclass(eq=False, slots=True)
class Bundle:
    """Excerpts that can be shown only once something else is paid for: a turn's calls."""

    excerpts: list[Excerpt]
    cost: int = 0
    worth: float = 0.0
    words: Iterable[str] = ()
    is_open: bool = False


class Cover:
    """Chooses among bundles and their units. A word counts once, however often it is shown."""

    def __init__(self, word_worth: Mapping[str, float]) -> None:
        self._uncovered = dict(word_worth)

    def mark_shown(self, words: Iterable[str]) -> None:
        for word in words:
            self._uncovered.pop(word, None)

    def spend(self, bundles: Sequence[Bundle], room: int) -> int:
        """Opens bundles and keeps units, best first. Returns the room that is left."""
        excerpts: list[Excerpt] = []
        heap: list[tuple[float, int, int]] = []  # -ratio, excerpt or -1 for a bundle, index

        def offer(bundle: Bundle) -> None:
            for excerpt in bundle.excerpts:
                excerpts.append(excerpt)
                for ratio, index in self._hopes(excerpt):
                    heappush(heap, (-ratio, len(excerpts) - 1, index))

        heap += [(-self._promise(b), -1, i) for i, b in enumerate(bundles) if not b.is_open]
        heapify(heap)
        for bundle in bundles:
            if bundle.is_open:
                offer(bundle)
        while heap and room > 0:
            hoped, owner, index = heappop(heap)
            if owner < 0:
                bundle = bundles[index]
                ratio, cost = self._promise(bundle), bundle.cost
            else:
                excerpt = excerpts[owner]
                units = excerpt.needed(index)
                ratio, cost = self._rate(excerpt, units)
            if cost > room or ratio <= 0:
                continue
            if heap and ratio < 0.9 * min(-hoped, -heap[0][0]):
                heappush(heap, (-ratio, owner, index))
                continue
            room -= cost
            if owner < 0:
                bundle.is_open = True
                self.mark_shown(bundle.words)
                offer(bundle)
                continue
            for unit in units:
                excerpt.kept[unit] = 1
                self.mark_shown(excerpt.outline.words[unit])
            for near in {unit + side for unit in units for side in (-1, 1)}:
                if 0 <= near < len(excerpt.kept) and not excerpt.kept[near]:
                    heappush(heap, (-self._rate(excerpt, excerpt.needed(near))[0], owner, near))
        return room

    def _gain(self, excerpt: Excerpt, index: int) -> float:
        gain = 0.0
        for word in excerpt.outline.words[index]:
            gain += self._uncovered.get(word, 0.0)
        return excerpt.worth[index] + excerpt.word_scale[index] * gain

    def _rate(self, excerpt: Excerpt, units: list[int]) -> tuple[float, int]:
        tokens, holes = excerpt.price(units)
        gain = sum(self._gain(excerpt, index) for index in units)
        return gain / max(1, tokens + holes * (HOLE + HOLE_PENALTY)), tokens + holes * HOLE

    def _hopes(self, excerpt: Excerpt) -> list[tuple[float, int]]:
        """Each unit's value per token, if it had a hole to pay for but no parents."""
        tokens, hole = excerpt.outline.tokens, HOLE + HOLE_PENALTY
        return [
            (self._gain(excerpt, index) / (tokens[index] + hole * (index > 0)), index)
            for index, kept in enumerate(excerpt.kept)
            if not kept and tokens[index]
        ]

    def _promise(self, bundle: Bundle) -> float:
        """The best value per token of the bundle with some of its units."""
        gain = bundle.worth + sum(self._uncovered.get(word, 0.0) for word in bundle.words)
        cost = max(1, bundle.cost)
        offers = [
            (ratio, excerpt.outline.tokens[index] + HOLE + HOLE_PENALTY)
            for excerpt in bundle.excerpts
            for ratio, index in self._hopes(excerpt)
            if ratio > gain / cost
        ]
        for ratio, tokens in sorted(offers, reverse=True):
            if ratio <= gain / cost:
                break
            gain, cost = gain + ratio * tokens, cost + tokens
        return gain / cost


def fill_small_gaps(excerpt: Excerpt) -> None:
    """Keeps every gap that costs no more than its marker would."""
    kept, tokens = excerpt.kept, excerpt.outline.tokens
    start = kept.find(0)
    while start >= 0:
        end = kept.find(1, start) % (len(kept) + 1)
        if end - start <= HOLE and sum(tokens[start:end]) <= HOLE:
            kept[start:end] = b"\1" * (end - start)
        start = kept.find(0, end)
    if sum(cost for cost, is_kept in zip(tokens, kept, strict=True) if not is_kept) <= FULL_MARKER:
        kept[:] = b"\1" * len(kept)
