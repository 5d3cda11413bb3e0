"""How likely the model is to need a word: a product of a few named signs."""

from __future__ import annotations

import string
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, groupby
from math import exp, log, log1p
from operator import mul

from windowkeeper import tuning
from windowkeeper.elide.choose import HOLE, Excerpt
from windowkeeper.elide.kinds.shape import ALARM, FOREMOST, NOTABLE, PASSING, VITAL
from windowkeeper.elide.outline import Outline
from windowkeeper.elide.words import terms, words

USUAL_RESULT = 100  # words
MOST_NEEDLES = 30  # of a text that lines should be about
COMMON_NEEDLE = 20  # lines; a word that so many have singles out none

_CLASSES = str.maketrans(string.ascii_letters + string.digits, "a" * 26 + "A" * 26 + "9" * 10)


@dataclass(frozen=True)
class Said:
    """The words of the conversation itself, as against those of results."""

    times: Mapping[str, int] = field(default_factory=dict)  # in the model's messages
    lately: Mapping[str, float] = field(default_factory=dict)  # in prose; 1 is just now
    invented: Collection[str] = ()


class Evidence:
    """What a window says about what the model will need next."""

    def __init__(self, task: str, outlines: Iterable[Outline], said: Said | None = None) -> None:
        """`task` is the request with the latest calls."""
        outlines = list(outlines)
        self._words, self._terms = set(words(task)), set(terms(task))
        self._said = said or Said()
        self._results = Counter(chain.from_iterable(o.vocabulary for o in outlines))
        self._lines = Counter(chain.from_iterable(chain.from_iterable(o.words for o in outlines)))
        self._familiar = {_look(word)[0] for word in self._said.times if word in self._results}

    def word_worth(
        self, outlines: Iterable[Outline], others: Iterable[str] = ()
    ) -> dict[str, float]:
        found = set(others).union(*(outline.vocabulary for outline in outlines))
        signs = {word: self.word_signs(word) for word in found}
        # Ids by the thousand have the same signs, which are then rated once.
        worth = {alike: odds(tuning.WORD_WEIGHTS, alike) for alike in set(signs.values())}
        return {word: worth[alike] for word, alike in signs.items()}

    def excerpt(self, outline: Outline, is_current: bool = True, fade: float = 1.0) -> Excerpt:
        """An empty excerpt, with the worth of each line."""
        scale = fade * odds(tuning.RESULT_WEIGHTS, result_signs(outline, is_current))
        lines = self.line_signs(outline)
        scale_of = {line: scale * odds(tuning.LINE_WEIGHTS, line) for line in set(lines)}
        scales = [
            scale_of[line] if rating > PASSING else 0.0
            for line, rating in zip(lines, outline.weights, strict=True)
        ]
        rivals = max(1, sum(rating >= VITAL for rating in outline.weights))
        vital = fade * tuning.VITAL_LINE / rivals**0.75
        worth = [
            vital * (rating / VITAL) ** 2
            if rating > NOTABLE
            else tuning.PLAIN_TOKEN * scale * rating * size
            for scale, rating, size in zip(scales, outline.weights, outline.tokens, strict=True)
        ]
        return Excerpt(outline, worth, scales)

    def word_signs(self, word: str) -> tuple[float, ...]:
        """In the order of `tuning.WORD_WEIGHTS`."""
        said, (pattern, parts, is_clock) = self._said, _look(word)
        return (
            log1p(said.times.get(word, 0)),
            said.lately.get(word, 0),
            word in said.invented,
            log(self._lines.get(word, 1) / self._results.get(word, 1)),
            pattern in self._familiar,
            len(self._terms.intersection(parts)) / (len(parts) + 0.5) if parts else 0,
            is_clock,
        )

    def line_signs(self, outline: Outline) -> list[tuple[bool]]:
        return [(not self._words.isdisjoint(line),) for line in outline.words]


def result_signs(outline: Outline, is_current: bool) -> tuple[float, bool]:
    return log((1 + len(outline.vocabulary)) / USUAL_RESULT), is_current


def put_failures_first(excerpts: Iterable[Excerpt]) -> None:
    """In results that the model has yet to read, what went wrong comes before any word's worth."""
    rated = [excerpt for excerpt in excerpts if excerpt.outline.kind not in ("code", "diff")]
    if not any(max(excerpt.outline.weights, default=0) > NOTABLE for excerpt in rated):
        return
    for excerpt in rated:
        excerpt.word_scale = [tuning.BESIDE_A_FAILURE * scale for scale in excerpt.word_scale]
        ratings = _urgency(excerpt.outline)
        for index, rating in ratings.items():
            # The best line of a run pays for its marker. Were all to, short lines would come first.
            is_best = rating > ratings.get(index - 1, 0) and rating >= ratings.get(index + 1, 0)
            size = excerpt.outline.tokens[index] + (HOLE + tuning.HOLE_PENALTY if is_best else 0)
            excerpt.worth[index] = tuning.FAILURE_TOKEN * size * (rating / ALARM) ** 1.5


def _urgency(outline: Outline) -> dict[int, float]:
    """The ratings of the lines that stand out, a little less for each one that came before."""
    weights = outline.weights
    telling = [index for index, rating in enumerate(weights) if rating > NOTABLE]
    ratings = {i: weights[i] * (1 - 0.3 * rank / len(telling)) for rank, i in enumerate(telling)}
    # A failure must not lose its place to the cost of the lines that it is nested in.
    for index in telling:
        parent, rating = outline.parents[index], 0.9 * ratings[index]
        while parent >= 0 and ratings.get(parent, 0) < rating:
            ratings[parent], parent = rating, outline.parents[parent]
    if telling and outline.kind == "log" and weights[telling[-1]] >= VITAL:
        ratings[telling[-1]] = FOREMOST  # how it ended
    return ratings


def favour(excerpts: Iterable[Excerpt], about: str, term_worth: float = tuning.FOCUS) -> None:
    """Shares the worth of each word of `about` among the few lines that have it."""
    worth = dict.fromkeys(terms(about), term_worth)
    worth |= {word.lower(): tuning.FOCUS for word in words(about)}
    needles = sorted(worth, key=lambda needle: -worth[needle])
    lines: dict[str, list[tuple[Excerpt, int]]] = {}
    for excerpt in excerpts if needles else ():
        for needle, units in excerpt.outline.units_with(
            needles[:MOST_NEEDLES], COMMON_NEEDLE
        ).items():
            lines.setdefault(needle, []).extend((excerpt, unit) for unit in units)
    for needle, found in lines.items():
        for excerpt, unit in found if len(found) < COMMON_NEEDLE else ():
            excerpt.worth[unit] += worth[needle] / len(found)


def odds(weights: Mapping[str, float], signs: Sequence[float]) -> float:
    return exp(sum(map(mul, weights.values(), signs)))


@lru_cache(maxsize=1 << 15)
def _look(word: str) -> tuple[str, tuple[str, ...], bool]:
    """Its pattern, in which `HAT045` and `ORD7` are both `A9`; its ordinary words; is it a time?"""
    classes = word.translate(_CLASSES)
    return _pattern(classes), terms(word) if "aaaa" in classes else (), "99:99" in classes


@lru_cache(maxsize=1 << 12)
def _pattern(classes: str) -> str:
    return "".join(symbol for symbol, _ in groupby(classes))
