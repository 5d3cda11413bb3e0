"""What a kind of output says about its lines."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

# What a line is worth before its words are counted.
SCAFFOLD, NOISE, PLAIN, NOTABLE, VITAL = 0.05, 0.3, 1.0, 3.0, 12.0
SAMPLE = 200  # lines that decide the kind

TROUBLE = re.compile(
    r"\b(?:error|fatal|panic|exception|traceback|fail(?:ed|ure|ing)?|denied|refused|forbidden"
    r"|not found|timed out|segmentation fault|critical)\b|[a-z](?:error|exception)\b|^e {2,}"
)


@dataclass(slots=True)
class Shape:
    kind: str
    weights: list[float]
    parents: list[int]  # the earlier or later line without which each makes no sense, or -1


def share(pattern: re.Pattern[str], lines: Sequence[str]) -> float:
    """The share of a sample of the lines that start with the pattern."""
    sample = [line for line in lines[:: len(lines) // SAMPLE + 1] if line]
    return sum(pattern.match(line) is not None for line in sample) / max(1, len(sample))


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
