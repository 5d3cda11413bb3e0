"""Search hits and directory listings: one hit from every file before many from one."""

from __future__ import annotations

import re
from collections.abc import Sequence

from windowkeeper.elide.kinds.failures import Findings
from windowkeeper.elide.kinds.shape import (
    NOISE,
    NOTABLE,
    ODD,
    PLAIN,
    Shape,
    parents_by_indent,
    share,
)

_HIT = re.compile(r"([\w./@~+\\-]{1,250}\.\w+)(?::\d+:|-\d+-|:(?![/:]))")
_ENTRY = re.compile(r"[-dl][rwxsStT-]{9}|[│├└─ |`-]*+[\w@~+.-]*+[/.][\w./@~+-]*$")
_GROUPED_HIT = re.compile(r"\d+[:-]")


def shape(lines: Sequence[str]) -> Shape | None:
    entries = share(_ENTRY, lines)
    if share(_HIT, lines) + entries + (entries and share(_GROUPED_HIT, lines)) < 0.6:
        return None
    weights, parents = [], parents_by_indent(lines)
    others = []
    files: set[str] = set()
    heading = -1
    for index, line in enumerate(lines):
        hit, grouped = _HIT.match(line), _GROUPED_HIT.match(line)
        if hit:
            is_context = hit[0].endswith("-")
            weights.append(NOISE if is_context else PLAIN if hit[1] in files else NOTABLE)
            files.update([] if is_context else [hit[1]])
        else:
            weights.append(PLAIN)
        if grouped or (heading >= 0 and lines[heading].endswith(":") and line and not hit):
            parents[index] = heading
        else:
            heading = index
        if line and not (hit or grouped or _ENTRY.match(line)):
            others.append(index)
    # What a program says between the paths that it lists matters more than they do.
    if others:
        rated = Findings([lines[i] for i in others], [lines[i] for i in others], False).weights
        is_rare = len(others) <= len(lines) // 20
        for index, rating in zip(others, rated, strict=True):
            weights[index] = max(rating, ODD if is_rare and " " in lines[index] else PLAIN)
    return Shape("listing", weights, parents)
