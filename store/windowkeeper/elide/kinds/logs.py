"""Logs, and test or build output: the failures, each under its name, and the ending."""

from __future__ import annotations

import re
from collections.abc import Sequence

from windowkeeper.elide.kinds.failures import Findings
from windowkeeper.elide.kinds.prefixes import unprefixed
from windowkeeper.elide.kinds.shape import (
    CONTEXT,
    NOTABLE,
    PASSING,
    PLAIN,
    VITAL,
    Shape,
    parents_by_indent,
    share,
)
from windowkeeper.elide.kinds.signs import ERROR_WORDS

ENDING = 3
LAST_FRAMES = 4  # lines
LONGEST_SECTION = 200  # lines under one title

_LOG_LINE = re.compile(
    r"(?a)"  # ASCII classes are faster
    r".{0,60}?(?:\d\d:\d\d:\d\d|\b(?:INFO|DEBUG|WARN|WARNING|ERROR|TRACE)\b)|\[\w[^\]]{0,40}\] "
    r"|.*(?:\b(?:PASSED|FAILED|SKIPPED|Passed)\b|\.\.\. ok$)"
    r"|\s*+(?:ok|PASS|FAIL|[✓✔✗✘]|=== RUN|--- \w+:|\[ ?\d+[/%])"
    r"|\s*+(?:Compiling|Downloading|Collecting|Installing|Building|npm|gcc|cc|clang|make)\b"
)
_REPORT = re.compile(
    r"Traceback \(most|=+ (?:test session starts|FAILURES|ERRORS) =|goroutine \d+ \[|--- FAIL: "
    r"|error(?:\[\w+\])?: |\s*+(?:not ok \d|FAIL +\S|\d+ failing$|✖ )"
    r"|(?:There \w+ \d+ f|F)ailures?:$"
    r"|\s++at [^\s(]++ ?\(.{0,300}:\d|[^\s:]++:\d++:\d++: \w+ ?: "
    rf"|[^\s:]++(?::\d+)*+(?::| -) (?:fatal )?(?i:{ERROR_WORDS})\b"
)
_TITLE = re.compile(r"([-_=⎯─*#])\1{2,} ?\[? ?\w.* ?\1{3,}$|(_) \S.* _$")
_WARNING = re.compile(r"(?i)\bwarn(?:ing)?\b")


def is_report(bodies: Sequence[str]) -> bool:
    """One line is enough to tell a test runner's or a compiler's report, or a crash."""
    return any(map(_REPORT.match, bodies))


def report_shape(lines: Sequence[str]) -> Shape | None:
    bodies = unprefixed(lines)
    return _log(lines, bodies) if is_report(bodies) else None


def is_log(lines: Sequence[str]) -> bool:
    return share(_LOG_LINE, lines) >= 0.4


def shape(lines: Sequence[str]) -> Shape | None:
    return _log(lines, unprefixed(lines)) if is_log(lines) else None


def saved_shape(lines: Sequence[str]) -> Shape | None:
    """A file may quote an error, so it is a log only if that is what most of it is."""
    if is_log(lines):
        return _log(lines, unprefixed(lines))
    report = report_shape(lines)
    return report if report and report.weights.count(PASSING) > len(lines) / 10 else None


def _log(lines: Sequence[str], bodies: Sequence[str]) -> Shape:
    found = Findings(lines, bodies, names_tests=True)
    weights = found.weights
    warning = next((i for i, line in enumerate(lines) if _WARNING.search(line, 0, 200)), None)
    if warning is not None and weights[warning] == PLAIN:
        weights[warning] = NOTABLE
    ending = [index for index in range(len(lines))[-3 * ENDING :] if bodies[index].strip(" \t)]}")]
    for index in ending[-ENDING:]:
        weights[index] = max(weights[index], VITAL if index == ending[-1] else NOTABLE)
    parents = [-1 if parent in found.rules else parent for parent in parents_by_indent(bodies)]
    _under_titles(bodies, parents, found)
    _under_exceptions(bodies, parents, weights)
    return Shape("log", weights, parents)


def _under_titles(bodies: Sequence[str], parents: list[int], found: Findings) -> None:
    """A ruled title, or a failed test's name, heads the lines up to the next or to one that passed.

    A title with a new kind of rule is a subtitle.
    """
    titles: list[tuple[str, int]] = []
    tests = set(found.tests)
    for index, body in enumerate(bodies):
        title = _TITLE.match(body)
        rule = title[0][0] if title else "test" if index in tests else None
        if index in found.passing:
            titles.clear()
        elif rule:
            rules = [known for known, _ in titles]
            del titles[min(rules.index(r) if r in rules else len(rules) for r in (rule, "test")) :]
        if titles and parents[index] < 0 and index - titles[-1][1] < LONGEST_SECTION:
            parents[index] = titles[-1][1] if body.strip() else -1
        if rule:
            titles.append((rule, index))


def _under_exceptions(bodies: Sequence[str], parents: list[int], weights: list[float]) -> None:
    """Python names an exception after its frames, of which the last matter most."""
    start, seen = None, set()
    for index, body in enumerate(bodies):
        if start is not None and body.strip() and parents[index] < start:
            if body not in seen:
                seen.add(body)
                for near in range(max(start, index - LAST_FRAMES), index + 1):
                    weights[near] = max(weights[near], CONTEXT if near < index else VITAL)
            parents[start], start = index, None
        if body.lstrip().startswith("Traceback (most"):
            start = index
