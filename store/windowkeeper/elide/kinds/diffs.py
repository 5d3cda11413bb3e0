"""Unified diffs and git logs: the commits and files, then the changed lines under their hunks."""

from __future__ import annotations

import re
from collections.abc import Sequence

from windowkeeper.elide.kinds.logs import is_report
from windowkeeper.elide.kinds.shape import NOISE, NOTABLE, PLAIN, VITAL, Shape

SEARCHED = 60  # lines in which the first hunk must come: a commit message may precede it

_HUNK = re.compile(r"@@+ -\d+(?:,\d+)? .*@@")
_COMMIT = re.compile(r"commit [0-9a-f]{7,64}\b")
_START = re.compile(f"{_HUNK.pattern}|{_COMMIT.pattern}")


def shape(lines: Sequence[str]) -> Shape | None:
    first = next((i for i, line in enumerate(lines[:SEARCHED]) if _START.match(line)), None)
    # A test runner shows values as a diff, and a command may run tests after printing one.
    if first is None or (not _COMMIT.match(lines[first]) and _has_a_report(lines)):
        return None
    weights, parents = [], []
    commit = file = hunk = -1
    for index, line in enumerate(lines):
        plain_header = line.startswith("+++ ") and (file < 0 or hunk > file)
        if _COMMIT.match(line):
            weight, parent, commit, file, hunk = NOTABLE, -1, index, -1, -1
        elif line.startswith("diff ") or plain_header:
            weight, parent, file = VITAL, commit, index
        elif _HUNK.match(line):
            weight, parent, hunk = PLAIN, file, index
        elif hunk > file:
            weight, parent = (NOTABLE / 2 if line[:1] in ("+", "-") else NOISE), hunk
        else:
            weight, parent = (PLAIN, commit) if file < 0 else (NOISE, file)
        weights.append(weight)
        parents.append(parent)
    return Shape("diff", weights, parents)


def _has_a_report(lines: Sequence[str]) -> bool:
    return is_report([line for line in lines if line[:1] not in " +-" or line[:4] == "--- "])
