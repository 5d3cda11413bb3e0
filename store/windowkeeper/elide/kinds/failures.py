"""Rating what a program printed: its failures, each with its name and values, and what is odd."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain, groupby, pairwise, takewhile

from windowkeeper.elide.kinds.oddness import forms_of, odd_lines
from windowkeeper.elide.kinds.shape import (
    ALARM,
    CONTEXT,
    FOREMOST,
    NOISE,
    NOTABLE,
    ODD,
    PASSING,
    PLAIN,
    VITAL,
)
from windowkeeper.elide.kinds.signs import FAILED_TEST, Signs

EXAMPLES = 3  # errors of one form, after which more of them say little
MOST_TESTS = 12  # the same of failed tests, which differ by name
REACH = 40  # lines after a failure in which its values may stand
DIFF_REACH = 300  # the same of a diff, which may show all that is equal too
MOST_VALUES = 12
MOST_DETAILS = 8  # other lines that come with a failure
MOST_FRAMES = 2

_VARYING = re.compile(r"\b[^\W\d]*+\d[\w-]*+")
_VALUE = re.compile(
    r"(?i)E  |[-+>] |.{0,80}?\b(?:expected|received|actual|got|want(?:ed)?|but was)\b(?![.(])"
    r"|\W*(?:left|right|have|assert\w*|message|caused by)\b"
)
_CHANGE = re.compile(r"-(?!-)|\+(?!\+)")
_FRAME = re.compile(r'at \S|File "|\d+: +\S+::|❯ |from \S+:\d|#\d+ +0x|\S+ \((?:node:|/)')  # noqa: RUF001
_RULE = re.compile(r"([^\w^~]|_)\1{9}[\W\d_]*")
_FOREIGN = re.compile(r"node_modules|node:|site-packages|/rustc/|java\.base|/usr/(?:lib|include)")
_NEW_COMMIT = re.compile(r"\[[^\]]{1,200} [0-9a-f]{7,64}\] |[0-9a-f]{7,}\.{2,3}[0-9a-f]{7,} .* -> ")


class Findings:
    """`bodies` are the lines less their prefixes. `weights` rates each line."""

    def __init__(self, lines: Sequence[str], bodies: Sequence[str], names_tests: bool) -> None:
        self._lines, self._bodies = lines, bodies
        self._bare = [body.strip() for body in bodies]
        self._forms = forms_of(self._bare)
        signs = Signs(lines)
        self.passing = signs.passing(self._bare)
        odd = odd_lines(lines, self._forms, self.passing)
        self._odd = {index for index in odd if not _FRAME.match(self._bare[index])}
        self.weights = [ODD if index in self._odd else PLAIN for index in range(len(lines))]
        troubles = {i: rating for i, rating in signs.troubles().items() if i not in self.passing}
        self.tests = self._failed_tests(troubles) if names_tests else []
        alarms = sorted({*self.tests, *(i for i, rating in troubles.items() if rating == ALARM)})
        if names_tests:
            self._rate_mentions([i for i, rating in troubles.items() if rating < ALARM], alarms)
        for index in troubles:
            self._raise(index, NOTABLE)
        self._rate_alarms(alarms)
        self._rate_diffs(alarms)
        self.rules = {index for index in self._odd if _RULE.fullmatch(self._bare[index])}
        for index in self.rules:
            self.weights[index] = NOISE
        if alarms or (names_tests and self._odd):
            for index in self.passing:
                self.weights[index] = PASSING
        for index in signs.lines_with(("] ", " -> ")):
            if _NEW_COMMIT.match(lines[index].lstrip()) or _NEW_COMMIT.match(self._bare[index]):
                self.weights[index] = FOREMOST

    def _failed_tests(self, troubles: Collection[int]) -> list[int]:
        """A numbered line names a failure only in a run of tests, and not in any list."""
        return [
            index
            for index, body in enumerate(self._bare)
            if (index in troubles or not body[:1].isalpha() or body.startswith("not ok"))
            and FAILED_TEST.match(body)
            and (self.passing or troubles)
            and index not in self.passing
        ]

    def _rate_mentions(self, mentions: list[int], alarms: list[int]) -> None:
        """A word such as "failed" counts where few lines have one, or the line is odd besides."""
        firsts = {_VARYING.sub("0", self._lines[index][:200]): index for index in mentions[::-1]}
        are_few = len(firsts) <= max(10, len(self._lines) // 50)
        for index in firsts.values():
            if index in self._odd:
                self._raise(index, CONTEXT if alarms else VITAL)
            elif are_few:
                self._raise(index, ODD if alarms else VITAL)
        for index in self._odd:
            if self._bare[index][:1] not in "-+>" and _VALUE.match(self._bare[index]):
                self._raise(index, CONTEXT)

    def _rate_alarms(self, alarms: list[int]) -> None:
        """Of a cascade the first matters most, and then the first few of each form."""
        tests, seen, forms = set(self.tests), Counter[str](), Counter[str]()
        test = None  # the one whose details these are
        for index, following in pairwise([*alarms, len(self._lines)]):
            end = min(following, index + REACH)
            if index not in tests and test is not None and self._is_under(index, test):
                self._raise(index, min(self.weights[test], ALARM))
                self._rate_details(index, end, is_test=True)
                continue
            pattern, test = _VARYING.sub("0", self._lines[index][:200]), None
            seen[pattern] += 1
            if seen[pattern] > (MOST_TESTS if index in tests else 1):
                self._raise(index, ODD)
                continue
            forms[self._forms[index]] += 1
            examples = MOST_TESTS if index in tests else EXAMPLES
            is_new = forms[self._forms[index]] <= examples or index in self._odd
            rating = ALARM if is_new else VITAL
            self._raise(index, FOREMOST if index == alarms[0] else rating)
            self._rate_details(index, end, index in tests)
            test = index if index in tests else None

    def _rate_diffs(self, alarms: list[int]) -> None:
        """A failure's values may be a diff. Its changed lines count, and both sides alike."""
        for failure, following in pairwise([*alarms, len(self._lines)]):
            reach = range(failure + 1, min(following, failure + DIFF_REACH))
            details = takewhile(lambda index: index not in self.passing, reach)
            pairs: list[tuple[int, int]] = []
            for is_changed, run in groupby(details, lambda i: bool(_CHANGE.match(self._bare[i]))):
                changed = list(run) if is_changed else []
                removed = [index for index in changed if self._bare[index][0] == "-"]
                added = [index for index in changed if self._bare[index][0] == "+"]
                pairs += zip(removed, added, strict=False)
            for index in chain(*pairs[: MOST_VALUES // 2]):
                self._raise(index, min(self.weights[failure], ALARM))

    def _is_under(self, index: int, test: int) -> bool:
        is_near = index - test < REACH and self.passing.isdisjoint(range(test, index))
        return is_near and self._depth(index) > self._depth(test)

    def _rate_details(self, failure: int, end: int, is_test: bool) -> None:
        rating = min(self.weights[failure], ALARM)
        context, depth = self.weights[failure] * CONTEXT / ALARM, self._depth(failure)
        values = details = frames = 0
        for index in range(failure + 1, end):
            body = self._bare[index]
            is_nested = self._depth(index) > depth
            if index in self.passing:
                break
            if not body:
                continue
            if not (is_test or is_nested or index in self._odd or index <= failure + 2):
                break
            if _FRAME.match(body):
                is_own = not _FOREIGN.search(body)
                frames += is_own
                self.weights[index] = context if is_own and frames <= MOST_FRAMES else NOISE
            elif values < MOST_VALUES and _VALUE.match(body):
                values += 1
                self._raise(index, rating)
            elif details < MOST_DETAILS and (is_nested or index in self._odd or details < 2):
                details += 1
                self._raise(index, context)
        # Some programs print the details first.
        for index in range(failure - 1, max(-1, failure - MOST_DETAILS), -1):
            is_detail = self._depth(index) > depth and not _FRAME.match(self._bare[index])
            if index in self.passing or not (index == failure - 1 or (is_test and is_detail)):
                break
            if is_test and _VALUE.match(self._bare[index]):
                self._raise(index, rating)
            elif index in self._odd or not is_test:
                self._raise(index, context)

    def _depth(self, index: int) -> int:
        return len(self._bodies[index]) - len(self._bodies[index].lstrip())

    def _raise(self, index: int, rating: float) -> None:
        self.weights[index] = max(self.weights[index], rating)
