"""Spending room by value per token: a lazy greedy cover of the words that the model may need."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import count, repeat
from operator import add, mul, truediv
from statistics import fmean

from windowkeeper import tuning
from windowkeeper.elide.marker import FULL_MARKER as FULL_MARKER
from windowkeeper.elide.outline import Outline

HOLE = 8  # tokens for one more marker
WHOLE = -1  # in place of a unit: all that is left of a text, which then needs no marker
TRIED = 8  # units of a closed bundle that are tried out, to see what opening it would bring
MOST_MISSES = 100  # choices too large for the room, before it counts as full
SLACK = 0.85  # a choice this close to the best is taken without looking further


@dataclass(eq=False, slots=True)
class Excerpt:
    """A text, and the units of it chosen so far."""

    outline: Outline
    worth: list[float]  # of each unit, apart from its words
    word_scale: Sequence[float]  # how much each unit's words count
    kept: bytearray = field(init=False)

    def __post_init__(self) -> None:
        self.kept = bytearray(len(self.outline))

    def keep(self, index: int, small_gap: int) -> tuple[list[int], int, int]:
        """Keeps a unit, those that it makes no sense without, and gaps too small for a marker.

        Returns the units that are new, their tokens, and the holes that they add.
        """
        kept, outline = self.kept, self.outline
        if index == WHOLE:
            return self._keep_all()
        tokens, last = outline.tokens, len(kept) - 1
        units: list[int] = []
        holes = size = 0
        needed = [index, outline.exit_status]
        for unit in needed:
            while unit >= 0 and not kept[unit]:
                holes += (
                    (unit > 0 and not kept[unit - 1]) + (unit < last and not kept[unit + 1]) - 1
                )
                kept[unit], size = 1, size + tokens[unit]
                units.append(unit)
                needed += outline.companions.get(unit, ())
                unit = outline.parents[unit]
        for unit in tuple(units):
            for side in (-1, 1):
                at, cost = unit + side, 0
                while cost <= small_gap and 0 <= at <= last and not kept[at]:
                    at, cost = at + side, cost + (tokens[at] or 1)
                if 0 < cost <= small_gap:
                    holes, size = holes - 1, size + cost
                    for between in range(unit + side, at, side):
                        kept[between] = 1
                        units.append(between)
        return units, size, holes

    def _keep_all(self) -> tuple[list[int], int, int]:
        units = [unit for unit, is_kept in enumerate(self.kept) if not is_kept]
        holes = sum(not unit or self.kept[unit - 1] for unit in units)
        self.kept[:] = b"\1" * len(self.kept)
        tokens = sum(self.outline.tokens[unit] for unit in units)
        return units, tokens - (FULL_MARKER - HOLE if units else 0), -holes

    def has(self, index: int) -> bool:
        return all(self.kept) if index == WHOLE else bool(self.kept[index])

    def release(self, units: Iterable[int]) -> None:
        for unit in units:
            self.kept[unit] = 0


@dataclass(eq=False, slots=True)
class Bundle:
    """Excerpts that can be shown only once something else is paid for: a turn's calls."""

    excerpts: list[Excerpt]
    cost: int = 0
    worth: float = 0.0
    words: Mapping[str, float] = field(default_factory=dict)  # each with how much it counts
    load: float = 0.0  # bundles open only while their loads add up to 1 at most
    is_open: bool = False


@dataclass(slots=True)
class _Trial:
    """A choice that has been made for now, and can be undone."""

    gain: float = 0.0
    cost: int = 0  # tokens
    weight: int = 0  # tokens, with the penalty for holes
    units: list[tuple[Excerpt, list[int]]] = field(default_factory=list)
    words: dict[str, float] = field(default_factory=dict)

    @property
    def ratio(self) -> float:
        return self.gain / max(1, self.weight)


class Cover:
    """Chooses among bundles and their units. A word counts once, however often it is shown."""

    def __init__(self, word_worth: Mapping[str, float]) -> None:
        self._uncovered = defaultdict(float, word_worth)
        self._excerpts: list[Excerpt] = []
        self._places: dict[Excerpt, int] = {}
        self._heap: list[tuple[float, int, int]] = []  # -ratio, excerpt or -1 for a bundle, index
        self._hopes: dict[Excerpt, list[tuple[float, int]]] = {}

    def mark_shown(self, words: Iterable[str]) -> None:
        for word in words:
            self._uncovered.pop(word, None)

    def spend(self, bundles: Sequence[Bundle], room: int, least_ratio: float = 0.0) -> None:
        """Opens bundles and keeps units, best first, while they have `least_ratio` a token."""
        self._excerpts = [excerpt for bundle in bundles for excerpt in bundle.excerpts]
        self._places = {excerpt: place for place, excerpt in enumerate(self._excerpts)}
        self._hopes = {excerpt: self._hopes_of(excerpt) for excerpt in self._excerpts}
        heap = self._heap
        for index, bundle in enumerate(bundles):
            if bundle.is_open:
                self._offer(bundle)
            else:
                heappush(heap, (-self._undo(self._try_bundle(bundle, room)).ratio, -1, index))
        misses, load = 0, 0.0
        while heap and misses < MOST_MISSES and -heap[0][0] > least_ratio:
            _, place, index = heappop(heap)
            if self._excerpts[place].has(index) if place >= 0 else load + bundles[index].load > 1:
                continue
            if place < 0:
                trial = self._try_bundle(bundles[index], room)
            else:
                trial = self._try_unit(self._excerpts[place], index)
            if trial.cost > room or trial.gain <= 0:
                misses += self._undo(trial).cost > room
            elif heap and trial.ratio < -SLACK * heap[0][0]:
                heappush(heap, (-self._undo(trial).ratio, place, index))
            else:
                room -= trial.cost
                if place < 0:
                    bundles[index].is_open, load = True, load + bundles[index].load
                    self._offer(bundles[index])
                self._settle(trial)

    def _offer(self, bundle: Bundle) -> None:
        for excerpt in bundle.excerpts:
            place = self._places[excerpt]
            for ratio, index in self._hopes[excerpt]:
                heappush(self._heap, (-ratio, place, index))

    def _settle(self, trial: _Trial) -> None:
        """Makes a choice final. A unit beside it now needs no hole of its own."""
        for excerpt, units in trial.units:
            for near in {unit + side for unit in units for side in (-1, 1)}:
                if 0 <= near < len(excerpt.kept) and not excerpt.kept[near]:
                    ratio = self._gain(excerpt, near) / (excerpt.outline.tokens[near] or 1)
                    heappush(self._heap, (-ratio, self._places[excerpt], near))

    def _gain(self, excerpt: Excerpt, index: int) -> float:
        gain = 0.0
        for word in excerpt.outline.words[index]:
            gain += self._uncovered.get(word, 0.0)
        return excerpt.worth[index] + excerpt.word_scale[index] * gain

    def _hopes_of(self, excerpt: Excerpt) -> list[tuple[float, int]]:
        """Each unit's value per token, if it had a hole to pay for but no parents. Best first."""
        # `_gain` for every unit at once, in loops that run in C: this is a cut's largest pass.
        outline, worth = excerpt.outline, self._uncovered.__getitem__
        in_words = map(mul, excerpt.word_scale, map(sum, map(map, repeat(worth), outline.words)))
        sizes = map(add, outline.tokens, repeat(HOLE + tuning.HOLE_PENALTY))
        ratios = map(truediv, map(add, excerpt.worth, in_words), sizes)
        hopes = list(zip(ratios, count()))
        if len(hopes) > 1:
            all_words = fmean(excerpt.word_scale) * sum(map(worth, outline.vocabulary))
            size = max(1, sum(outline.tokens) - FULL_MARKER)
            hopes.append(((sum(excerpt.worth) + all_words) / size, WHOLE))
        return sorted(hopes, reverse=True)

    def _try_unit(self, excerpt: Excerpt, index: int) -> _Trial:
        penalty = tuning.HOLE_PENALTY
        units, tokens, holes = excerpt.keep(index, HOLE + penalty)
        cost = tokens + holes * HOLE
        gain, covered, words, cover = 0.0, {}, excerpt.outline.words, self._uncovered.pop
        for unit in units:
            gain += excerpt.worth[unit]
            for word in words[unit]:
                if worth := cover(word, 0.0):
                    covered[word] = worth
                    gain += worth * excerpt.word_scale[unit]
        return _Trial(gain, cost, cost + holes * penalty, [(excerpt, units)], covered)

    def _try_bundle(self, bundle: Bundle, room: int) -> _Trial:
        """The bundle with those of its best units that raise its value per token."""
        words = {w: worth for w in bundle.words if (worth := self._uncovered.pop(w, 0.0))}
        gain = bundle.worth + sum(worth * bundle.words[w] for w, worth in words.items())
        trial = _Trial(gain, bundle.cost, bundle.cost, words=words)
        hopes = [
            (hope, index, excerpt)
            for excerpt in bundle.excerpts
            for rank, (hope, index) in enumerate(self._hopes[excerpt])
            if rank < TRIED or index == WHOLE
        ]
        for hope, index, excerpt in sorted(hopes, key=lambda hope: -hope[0]):
            if hope <= trial.ratio:
                break
            if excerpt.has(index):
                continue
            extra = self._try_unit(excerpt, index)
            if extra.ratio <= trial.ratio or trial.cost + extra.cost > room:
                self._undo(extra)
                continue
            trial.gain, trial.cost = trial.gain + extra.gain, trial.cost + extra.cost
            trial.weight += extra.weight
            trial.units += extra.units
            trial.words |= extra.words
        return trial

    def _undo(self, trial: _Trial) -> _Trial:
        self._uncovered.update(trial.words)
        for excerpt, units in trial.units:
            excerpt.release(units)
        return trial
