"""Search hits and directory listings: one hit from every file before many from one."""

from __future__ import annotations

import re
from collections.abc import Sequence

from windowkeeper.elide.kinds.shape import NOISE, NOTABLE, PLAIN, Shape, share

_HIT = re.compile(r"([\w./@~+\\-]{1,250}\.\w+)(?::\d+:|-\d+-|:(?![/:]))")
_ENTRY = re.compile(r"[-dl][rwxsStT-]{9}|[│├└─ |`-]*+[\w@~+.-]*+[/.][\w./@~+-]*$")
_GROUPED_HIT = re.compile(r"\d+[:-]")


def shape(lines: Sequence[str]) -> Shape | None:
    entries = share(_ENTRY, lines)
    if share(_HIT, lines) + entries + (entries and share(_GROUPED_HIT, lines)) < 0.6:
        return None
    weights, parents = [], []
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
        heading = heading if grouped else index
        parents.append(heading if grouped else -1)
    return Shape("listing", weights, parents)
