"""Unified diffs: the files, then the changed lines under their hunks."""

from __future__ import annotations

import re
from collections.abc import Sequence

from windowkeeper.elide.kinds.shape import NOISE, NOTABLE, PLAIN, VITAL, Shape

SEARCHED = 60  # lines in which the first hunk must come: a commit message may precede it

_HUNK = re.compile(r"@@+ -\d+(?:,\d+)? .*@@")


def shape(lines: Sequence[str]) -> Shape | None:
    if not any(map(_HUNK.match, lines[:SEARCHED])):
        return None
    weights, parents = [], []
    file = hunk = -1
    for index, line in enumerate(lines):
        plain_header = line.startswith("+++ ") and (file < 0 or hunk > file)
        if line.startswith("diff ") or plain_header:
            weight, parent, file = VITAL, -1, index
        elif _HUNK.match(line):
            weight, parent, hunk = PLAIN, file, index
        elif hunk > file:
            weight, parent = (NOTABLE / 2 if line[:1] in ("+", "-") else NOISE), hunk
        else:
            weight, parent = (PLAIN if file < 0 else NOISE), file
        weights.append(weight)
        parents.append(parent)
    return Shape("diff", weights, parents)
