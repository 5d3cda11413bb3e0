"""How likely the model is to need a word: a product of a few named signs.

benchmarks/fit_worth.py fits the weights to what models went on to use in recorded runs.
"""

from __future__ import annotations

import re
import string
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, groupby, repeat
from math import exp, log, log1p
from operator import mul, not_

from windowkeeper.elide.choose import Excerpt
from windowkeeper.elide.kinds.shape import NOTABLE, VITAL
from windowkeeper.elide.outline import Outline
from windowkeeper.elide.words import terms, words

WORD_WEIGHTS = {
    "said": 0.62,  # how often the model has used it
    "results": 0.41,  # how many results have it
    "lines": 0.49,  # how many lines of each have it
    "familiar": 0.42,  # it looks like a word that the model took from a result
    "related": 0.3,  # its parts are in the task
    "path": 0.17,
    "camel": 0.2,
    "clock": -0.62,
}
RESULT_WEIGHTS = {
    "crowded": -0.44,  # how many words it has
    "drawn_on": 1.29,  # the share of them that the model has used
    "file": 0.55,
    "current": 0.31,  # it came after the current request
}
LINE_WEIGHTS = {
    "rating": 0.23,  # by its kind of output
    "named": 0.99,  # it has a word of the task or the latest calls
}
USUAL_RESULT = 100  # words

# What lines are worth apart from their words, where a usual word is worth 1. These are set, not
# fitted: a model needs an error, or the line that it asked for, without ever quoting it.
PLAIN_TOKEN = 0.001
VITAL_LINE = 14.0  # when it is the only one; the more there are, the less each stands out
FOCUS = 30.0  # an id that was asked about, or any word of a query or of what to keep
REQUEST = 4.0  # an ordinary word of the user's request
MOST_NEEDLES = 30  # of a text that lines should be about
COMMON_NEEDLE = 20  # lines; a word that so many have singles out none

_Look = tuple[str, tuple[str, ...], tuple[bool, ...]]
_CLASSES = str.maketrans(string.ascii_letters + string.digits, "a" * 26 + "A" * 26 + "9" * 10)
_PATH = re.compile(r"/|\.[a-z]{1,4}$")


class Evidence:
    """What a window says about what the model will need next."""

    def __init__(
        self, task: str, outlines: Iterable[Outline], said: Iterable[Iterable[str]] = ()
    ) -> None:
        """`task` is the request with the latest calls, and `said` the words of each model step."""
        outlines = list(outlines)
        self._words, self._terms = set(words(task)), set(terms(task))
        self._said = Counter(chain.from_iterable(said))
        self._results = Counter(chain.from_iterable(o.vocabulary for o in outlines))
        self._lines = Counter(chain.from_iterable(chain.from_iterable(o.words for o in outlines)))
        self._familiar = {_look(word)[0] for word in self._said if word in self._results}

    def word_worth(
        self, outlines: Iterable[Outline], others: Iterable[str] = ()
    ) -> dict[str, float]:
        found = list(set(others).union(*(outline.vocabulary for outline in outlines)))
        tallies = self._tallies(found)
        # Ids by the thousand have the same tally, so each tally is rated once.
        odds = {t: _odds(WORD_WEIGHTS.values(), self._signs(*t)) for t in set(tallies)}
        return dict(zip(found, map(odds.__getitem__, tallies), strict=True))

    def excerpt(self, outline: Outline, signs: Sequence[float], fade: float = 1.0) -> Excerpt:
        """An empty excerpt, with the worth of each line. `signs` are the result's."""
        scale = fade * _odds(RESULT_WEIGHTS.values(), signs)
        lines = self.line_signs(outline)
        odds = {line: scale * _odds(LINE_WEIGHTS.values(), line) for line in set(lines)}
        scales = [odds[line] for line in lines]
        vital = fade * VITAL_LINE / max(1, sum(r >= VITAL for r in outline.weights)) ** 0.75
        worth = [
            vital * (rating / VITAL) ** 2
            if rating > NOTABLE
            else PLAIN_TOKEN * odds * rating * size
            for odds, rating, size in zip(scales, outline.weights, outline.tokens, strict=True)
        ]
        return Excerpt(outline, worth, scales)

    def word_signs(self, word: str) -> tuple[float, ...]:
        return self._signs(*self._tallies([word])[0])

    def result_signs(
        self,
        outline: Outline,
        call: Iterable[str] = (),
        is_file: bool = False,
        current: bool = True,
    ) -> tuple[float, ...]:
        """`call` has the words that the result may merely echo."""
        size = len(outline.vocabulary)
        used = len((self._said.keys() & outline.vocabulary).difference(call))
        return log((1 + size) / USUAL_RESULT), (used / (size + 5)) ** 0.5, is_file, current

    def line_signs(self, outline: Outline) -> list[tuple[float, bool]]:
        named = map(not_, map(self._words.isdisjoint, outline.words))
        return list(zip(map(log, outline.weights), named, strict=True))

    def _tallies(self, found: list[str]) -> list[tuple[int, int, int, _Look]]:
        said = map(self._said.get, found, repeat(0))
        results, lines = (map(c.get, found, repeat(1)) for c in (self._results, self._lines))
        return list(zip(said, results, lines, map(_look, found), strict=True))

    def _signs(self, said: int, results: int, lines: int, look: _Look) -> tuple[float, ...]:
        pattern, parts, shape = look
        related = len(self._terms.intersection(parts)) / (len(parts) + 0.5)
        counts = log1p(said), log(results), log(lines / results)
        return *counts, pattern in self._familiar, related, *shape


def favour(excerpts: Iterable[Excerpt], about: str, term_worth: float = FOCUS) -> None:
    """Shares the worth of each word of `about` among the few lines that have it."""
    worth = dict.fromkeys(terms(about), term_worth) | {word.lower(): FOCUS for word in words(about)}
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


def _odds(weights: Iterable[float], signs: Iterable[float]) -> float:
    return exp(sum(map(mul, weights, signs)))


@lru_cache(maxsize=1 << 15)
def _look(word: str) -> _Look:
    """Its pattern, in which `HAT045` and `ORD7` are both `A9`; its ordinary words; its shape."""
    classes = word.translate(_CLASSES)
    is_path = ("/" in word or "." in word) and bool(_PATH.search(word))
    shape = is_path, "aA" in classes, "99:99" in classes
    return _pattern(classes), terms(word) if "aaaa" in classes else (), shape


@lru_cache(maxsize=1 << 12)
def _pattern(classes: str) -> str:
    return "".join(symbol for symbol, _ in groupby(classes))
