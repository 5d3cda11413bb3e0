"""What a kind of output says about its lines."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

# What a line is worth before its words are counted.
PASSING = 0.01  # a test that passed, beside one that failed
SCAFFOLD = 0.05  # brackets, and what only holds a page together
NOISE = 0.3
PLAIN = 1.0
NOTABLE = 3.0
ODD = 4.0  # unlike its neighbours, or an error that has been seen before
DEFINITION = 5.0  # the first line of a function or a type
CONTEXT = 9.0  # beside an error
VITAL = 12.0  # an odd row, or one more error of a known form
ALARM = 20.0  # an error, with its name and its values
FOREMOST = 30.0  # the first error, or the hash of a new commit
WHOLE_RECORD = 400  # characters; a larger record may be shown in part, with its id
SAMPLE = 60  # lines that decide the kind

_BRANCH = re.compile(r"[\s│|]*[├└|`+\\][─-]{1,3}┬? ")  # of a tree that is drawn


@dataclass(slots=True)
class Shape:
    kind: str
    weights: list[float]
    parents: list[int]  # the earlier or later line without which each makes no sense, or -1
    records: Sequence[range] = ()  # lines that stay or leave together


def share(pattern: re.Pattern[str], lines: Sequence[str]) -> float:
    """The share of a sample of the lines that start with the pattern."""
    sample = [line[:200] for line in lines[:: len(lines) // SAMPLE + 1] if line]
    return sum(map(bool, map(pattern.match, sample))) / max(1, len(sample))


def parents_by_indent(lines: Sequence[str]) -> list[int]:
    """For each line, the nearest earlier one that is indented less, or drawn as its parent."""
    parents = []
    above: list[tuple[int, int]] = []
    for index, line in enumerate(lines):
        body = line.lstrip()
        if not body:
            parents.append(-1)
            continue
        # A YAML list item may stand in its key's column.
        indent = len(line) - len(body) + body.startswith("- ")
        if body[0] in "│├└|`+\\" and (branch := _BRANCH.match(line)):
            indent = branch.end()
        while above and above[-1][0] >= indent:
            above.pop()
        parents.append(above[-1][1] if above else -1)
        above.append((indent, index))
    return parents
