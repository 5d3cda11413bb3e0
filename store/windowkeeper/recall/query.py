"""What a query matches in one text, and how well. A query is only ever text."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from windowkeeper.elide.layout import lay_out
from windowkeeper.errors import InputError
from windowkeeper.ledger.bodies import valid_text
from windowkeeper.ledger.fold import fold

LONGEST_QUERY = 1000
SHOWN = 300  # characters of a long line
_LAYOUT_BREAK = re.compile(r"(?<=[}\]],)|(?<=\\n)")


class Fit(NamedTuple):
    """How a line falls short of the query, the gravest first. Less is better."""

    words_missing: float = 0  # as a share
    scattered: bool = False
    inside_a_word: bool = False
    other_case: bool = False


class Match(NamedTuple):
    fit: Fit
    number: int  # of the line, in the text's file
    line: str


class Query:
    def __init__(self, text: object) -> None:
        if not isinstance(text, str) or not text.strip() or len(text) > LONGEST_QUERY:
            raise InputError(
                f"query is {text!r:.60}; allowed: text of 1 to {LONGEST_QUERY} characters"
            )
        self.text = valid_text(text.strip())
        self._phrase = fold(self.text)
        self.words = list(dict.fromkeys(self._phrase.split()))
        self._runs = set(re.findall(r"\w+", self._phrase))
        self._whole = re.compile(rf"(?<!\w){re.escape(self._phrase)}(?!\w)")

    def may_be_in(self, json_text: str) -> bool:
        """A quick test that spares parsing: JSON stores letters and digits as they are."""
        folded = fold(json_text) if "\\u" in json_text else json_text.casefold()
        return all(run in folded for run in self._runs)

    def matches(self, text: str) -> Iterator[Match]:
        """If the text has every word, each different line that has any."""
        folded = fold(text)
        if not all(word in folded for word in self.words):
            return
        text = lay_out(text)
        folded = fold(text)
        words = [
            piece
            for word in self.words
            for piece in ([word] if word in folded else filter(None, _LAYOUT_BREAK.split(word)))
        ]
        seen = set()
        lines = zip(text.split("\n"), folded.split("\n"), strict=True)
        for number, (line, plain) in enumerate(lines, 1):
            if (found := sum(map(plain.__contains__, words))) and line not in seen:
                seen.add(line)
                fit = Fit(
                    1 - found / len(words),
                    self._phrase not in plain,
                    not self._whole.search(plain),
                    self.text not in line,
                )
                yield Match(fit, number, line)

    def stretch_of(self, line: str) -> str:
        """The line, or of a long one the stretch around the match."""
        if len(line := line.strip()) <= SHOWN:
            return line
        wanted = [self.text, *sorted(self.text.split(), key=len, reverse=True)]
        wanted += [json.dumps(form)[1:-1] for text in wanted for form in (text, text.lower())]
        found = (re.search(re.escape(text), line, re.IGNORECASE) for text in wanted)
        start = max(0, next((match.start() for match in found if match), 0) - SHOWN // 3)
        return line[start : start + SHOWN]


def is_shown(stretch: str, line: str, excerpt: str) -> bool:
    """Whether an excerpt has this stretch of a line. `retry 1` is not in `retry 12`."""
    # JSON may lose white space and the comma behind a record, and its lines may end in `\\n`.
    pattern = r"\s*".join(map(re.escape, stretch.rstrip(",").split()))
    if line.startswith(stretch):
        pattern = rf"(?:(?<!\w)|(?<=\\n)|(?!\w)){pattern}"
    if line.endswith(stretch):
        pattern += r"(?:(?!\w)|(?<=\\n)|(?<!\w))"
    return bool(re.search(pattern, excerpt))
