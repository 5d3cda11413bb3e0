"""How likely the model is to need a word or a line. A plain line of a new result is worth 1."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from windowkeeper.elide.choose import Excerpt
from windowkeeper.elide.outline import Outline
from windowkeeper.elide.words import terms, words

WORD = 2.0
ASKED_WORD = 10.0
ON_TOPIC = 2.0


@dataclass(frozen=True)
class Interest:
    """What the model is working on."""

    words: set[str]
    terms: set[str]

    @classmethod
    def of(cls, text: str) -> Interest:
        return cls(words(text), terms(text))


def word_worth(outlines: Iterable[Outline], interest: Interest) -> dict[str, float]:
    found = {word for outline in outlines for unit in outline.words for word in unit}
    return dict.fromkeys(found, WORD)


def excerpt_of(outline: Outline, interest: Interest, freshness: float = 1.0) -> Excerpt:
    shared = [
        interest.terms & terms(text) | interest.words.intersection(found)
        for text, found in zip(outline.texts, outline.words, strict=True)
    ]
    spread = Counter(term for unit in shared for term in unit)
    topical = [1 + ON_TOPIC * sum(1 / spread[term] for term in unit) for unit in shared]
    worth = [
        freshness * weight * topic for weight, topic in zip(outline.weights, topical, strict=True)
    ]
    return Excerpt(
        outline,
        worth,
        [freshness * min(1, w) * t for w, t in zip(outline.weights, topical, strict=True)],
    )
