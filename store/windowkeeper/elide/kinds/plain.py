"""Any other text: prose, YAML, command output. Headings and indentation give its structure."""

from __future__ import annotations

import re
from collections.abc import Sequence

from windowkeeper.elide.kinds.shape import (
    NOTABLE,
    PLAIN,
    Shape,
    parents_by_indent,
    trouble_rating,
    with_context,
)

_HEADING = re.compile(r"#{1,4} \S")
_NAME = re.compile(r"\s*(?:- )?(?:name|id|kind|title): \S")


def shape(lines: Sequence[str]) -> Shape:
    weights = with_context([_weight(line) for line in lines])
    return Shape("text", weights, parents_by_indent(lines))


def _weight(line: str) -> float:
    return max(
        trouble_rating(line), NOTABLE if _HEADING.match(line) or _NAME.match(line) else PLAIN
    )
