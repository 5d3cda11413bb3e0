"""How likely the model is to need a word: a product of a few named signs.

benchmarks/fit_worth.py fits the weights to what models went on to use in recorded runs.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from math import exp, log, log1p
from operator import mul

from windowkeeper.elide.choose import Excerpt
from windowkeeper.elide.kinds.shape import VITAL
from windowkeeper.elide.outline import Outline
from windowkeeper.elide.words import pattern, terms, words

WORD_WEIGHTS = {
    "said": 0.7,  # how often the model has used it
    "results": 0.37,  # how many results have it
    "lines": 0.4,  # how many lines have it
    "familiar": 0.55,  # it looks like a word that the model took from a result
    "related": 0.4,  # its parts are in the task
    "path": 0.5,
    "camel": 0.3,
    "clock": -0.6,
}
RESULT_WEIGHTS = {
    "crowded": -0.52,  # how many words it has
    "drawn_on": 1.35,  # the share of them that the model has used
    "file": 0.55,
    "current": 0.3,  # it came after the current request
}
LINE_WEIGHTS = {
    "rating": 0.27,  # by its kind of output
    "named": 0.9,  # it has a word of the task or the latest calls
    "topical": 0.24,  # it has their ordinary words
}
# What lines are worth apart from their words, where a usual word is worth 1. These are set, not
# fitted: a model needs an error or the line that it asked for without ever quoting it.
PLAIN_TOKEN = 0.002
VITAL_LINE = 1.2
FOCUS = 20.0  # for a word of the focus, shared among the lines that have it
USUAL_RESULT = 100  # words

_PATH = re.compile(r"/|\.[a-z]{1,4}$")
_CAMEL = re.compile(r"[a-z][A-Z]")
_CLOCK = re.compile(r"\d\d:\d\d")


class Evidence:
    """What a window says about what the model will need next."""

    def __init__(
        self, task: str, outlines: Iterable[Outline], said: Iterable[Iterable[str]] = ()
    ) -> None:
        """`task` is the request with the latest calls, and `said` the words of each model step."""
        self._words, self._terms = words(task), terms(task)
        self._said = Counter(word for step in said for word in step)
        self._results: Counter[str] = Counter()
        self._lines: Counter[str] = Counter()
        for outline in outlines:
            self._results.update(outline.vocabulary)
            self._lines.update(word for line in outline.words for word in line)
        self._familiar = {_look(word)[0] for word in self._said if word in self._results}

    def word_worth(self) -> dict[str, float]:
        weights = list(WORD_WEIGHTS.values())
        return {word: _odds(weights, self.word_signs(word)) for word in self._results | self._said}

    def excerpt(
        self, outline: Outline, result_signs: Sequence[float], focus: str = "", fade: float = 1.0
    ) -> Excerpt:
        scale = fade * _odds(RESULT_WEIGHTS.values(), result_signs)
        signs = self.line_signs(outline)
        odds = {line: scale * _odds(LINE_WEIGHTS.values(), line) for line in set(signs)}
        scales = [odds[line] for line in signs]
        worth = [
            fade * VITAL_LINE * (rating / VITAL) ** 2
            if rating >= VITAL
            else PLAIN_TOKEN * odds * rating * size
            for odds, rating, size in zip(scales, outline.weights, outline.tokens, strict=True)
        ]
        for index, share in outline.about(focus).items() if focus else ():
            worth[index] += FOCUS * share
        return Excerpt(outline, worth, scales)

    def word_signs(self, word: str) -> tuple[float, ...]:
        look, parts, *shape = _look(word)
        return (
            log1p(self._said.get(word, 0)),
            log(self._results.get(word, 1)),
            log(self._lines.get(word, 1) / self._results.get(word, 1)),
            look in self._familiar,
            len(parts & self._terms) / (len(parts) + 0.5),
            *shape,
        )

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

    def line_signs(self, outline: Outline) -> list[tuple[float, ...]]:
        topical, unnamed = outline.sharing(self._terms), self._words.isdisjoint
        return [
            (log(rating), not unnamed(line), round(log1p(topical.get(index, 0)), 1))
            for index, (rating, line) in enumerate(zip(outline.weights, outline.words, strict=True))
        ]


def _odds(weights: Iterable[float], signs: Iterable[float]) -> float:
    return exp(sum(map(mul, weights, signs)))


@lru_cache(maxsize=1 << 15)
def _look(word: str) -> tuple[str, frozenset[str], bool, bool, bool]:
    path, camel, clock = (bool(sign.search(word)) for sign in (_PATH, _CAMEL, _CLOCK))
    return pattern(word), frozenset(terms(word)), path, camel, clock
