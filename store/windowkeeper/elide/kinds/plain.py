"""Any other text: prose, YAML, command output. Headings and indentation give its structure."""

from __future__ import annotations

import re
from collections.abc import Sequence

from windowkeeper.elide.kinds.shape import NOTABLE, PLAIN, TROUBLE, VITAL, Shape, parents_by_indent

_HEADING = re.compile(r"#{1,4} \S")
_NAME = re.compile(r"\s*(?:- )?(?:name|id|kind|title): \S")


def shape(lines: Sequence[str]) -> Shape:
    weights = [_weight(line) for line in lines]
    return Shape("text", weights, parents_by_indent(lines))


def _weight(line: str) -> float:
    if TROUBLE.search(line.lower(), 0, 200):
        return VITAL if len(line) < 300 else NOTABLE
    return NOTABLE if _HEADING.match(line) or _NAME.match(line) else PLAIN
