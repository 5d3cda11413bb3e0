"""What a kind of output says about its lines."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

# What a line is worth before its words are counted.
SCAFFOLD = 0.05  # brackets, and what only holds a page together
NOISE = 0.3
PLAIN = 1.0
NOTABLE = 3.0
DEFINITION = 5.0  # the first line of a function or a type
CONTEXT = 9.0  # beside an error
VITAL = 12.0  # an odd row
ALARM = 20.0  # an error
SAMPLE = 60  # lines that decide the kind

TROUBLE = re.compile(
    r"\b(?:error|fatal|panic|exception|traceback|fail(?:ed|ure|ing)?|denied|refused|forbidden"
    r"|not found|timed out|segmentation fault|critical)\b|[a-z](?:error|exception)\b|^e {2,}"
)
# Every match of that has a match of this, which is found three times as fast.
_HINT = re.compile(r"err|fa[itu]|panic|exce|traceb|denied|refus|forb|found|timed|criti|e  ")
# A program's own report of a failure, as against text that mentions one.
_DIAGNOSTIC = re.compile(
    r"(?:\b(?:error|fatal|panic)|Error|Exception)(?:\[\w+\]| \w+\d)?: \S"
    r"|\b(?:ERROR|FATAL|FAIL|FAILED|CRITICAL)\b|^E {2,}\S|npm ERR!|Segmentation fault"
)


def trouble_rating(line: str) -> float:
    start = line[:200].lower()
    if not _HINT.search(start) or not (TROUBLE.search(start) or "ERR!" in line):
        return PLAIN
    return ALARM if _DIAGNOSTIC.search(line, 0, 200) else NOTABLE


def with_context(weights: list[float]) -> list[float]:
    """Raises the lines around each error."""
    for index in [index for index, weight in enumerate(weights) if weight >= ALARM]:
        for near in range(max(0, index - 1), min(len(weights), index + 3)):
            weights[near] = max(weights[near], CONTEXT)
    return weights


@dataclass(slots=True)
class Shape:
    kind: str
    weights: list[float]
    parents: list[int]  # the earlier or later line without which each makes no sense, or -1
    records: Sequence[range] = ()  # lines that stay or leave together


def share(pattern: re.Pattern[str], lines: Sequence[str]) -> float:
    """The share of a sample of the lines that start with the pattern."""
    sample = [line for line in lines[:: len(lines) // SAMPLE + 1] if line]
    return sum(map(bool, map(pattern.match, sample))) / max(1, len(sample))


def parents_by_indent(lines: Sequence[str]) -> list[int]:
    """For each line, the nearest earlier one that is indented less."""
    parents = []
    above: list[tuple[int, int]] = []
    for index, line in enumerate(lines):
        body = line.lstrip()
        if not body:
            parents.append(-1)
            continue
        # A YAML list item may stand in its key's column.
        indent = len(line) - len(body) + body.startswith("- ")
        while above and above[-1][0] >= indent:
            above.pop()
        parents.append(above[-1][1] if above else -1)
        above.append((indent, index))
    return parents
