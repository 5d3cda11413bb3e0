"""Logs, and test or build output: the errors, what surrounds them, and the ending."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from windowkeeper.elide.kinds.shape import (
    NOISE,
    NOTABLE,
    PLAIN,
    VITAL,
    Shape,
    share,
    trouble_rating,
    with_context,
)

ENDING = 3

_LOG_LINE = re.compile(
    r".{0,40}?(?:\d\d:\d\d:\d\d|\b(?:INFO|DEBUG|WARN|WARNING|ERROR|TRACE)\b)"
    r"|.*\b(?:PASSED|FAILED|SKIPPED)\b|\s*(?:ok|PASS|FAIL|[✓✔✗✘]|=== RUN|--- \w+:|\[ ?\d+[/%])"
    r"|\s*(?:Compiling|Downloading|Collecting|Installing|Building|npm|gcc|cc|clang|make)\b"
)
_REPORT = re.compile(
    r"Traceback \(most|=+ (?:test session starts|FAILURES|ERRORS) =|goroutine \d+ \[|--- FAIL: "
    r"|error(?:\[\w+\])?: |\s++at \S++ ?\(.{0,300}:\d|[^\s:]++(?::\d+)*+: (?:fatal )?error\b"
)
_VARYING = re.compile(r"\b[^\W\d]*+\d[\w-]*+")
_WARNING = re.compile(r"\bwarn(?:ing)?\b")


def report_shape(lines: Sequence[str]) -> Shape | None:
    """One line is enough to tell a test runner's or a compiler's report, or a crash."""
    return _log(lines) if any(map(_REPORT.match, lines)) else None


def shape(lines: Sequence[str]) -> Shape | None:
    return _log(lines) if share(_LOG_LINE, [line[:200] for line in lines]) >= 0.4 else None


def _log(lines: Sequence[str]) -> Shape:
    patterns = [_VARYING.sub("0", line[:200]) for line in lines]
    alike = Counter(patterns)
    weights = [PLAIN if alike[pattern] < 3 else NOISE for pattern in patterns]
    seen: set[str] = set()
    for index, pattern in enumerate(patterns):
        if pattern in seen:
            continue  # the first of like lines stands for the rest
        seen.add(pattern)
        if (rating := trouble_rating(lines[index])) > PLAIN:
            weights[index] = max(rating, VITAL)
        else:
            warns = _WARNING.search(pattern.lower())
            weights[index] = max(weights[index], NOTABLE if warns else PLAIN)
    for index in range(max(0, len(lines) - ENDING), len(lines)):
        weights[index] = max(weights[index], VITAL if index == len(lines) - 1 else NOTABLE)
    return Shape("log", with_context(weights), _tracebacks(lines))


def _tracebacks(lines: Sequence[str]) -> list[int]:
    """Ties each frame to its exception: after it in Python, before it elsewhere."""
    parents = [-1] * len(lines)
    head = -1
    for index, line in enumerate(lines):
        if line[:1] in (" ", "\t"):
            parents[index] = head
        elif head >= 0 and lines[head].startswith("Traceback"):
            parents[head], head = index, index
        else:
            head = index
    return parents
