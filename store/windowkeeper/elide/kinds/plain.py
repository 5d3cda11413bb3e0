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
_NAME = re.compile(r"\s*(?:- )?(?:name|id|(kind)|title): \S")


def shape(lines: Sequence[str]) -> Shape:
    weights = with_context([_weight(line) for line in lines])
    return Shape("text", weights, _under_names(lines, parents_by_indent(lines)))


def _weight(line: str) -> float:
    return max(
        trouble_rating(line), NOTABLE if _HEADING.match(line) or _NAME.match(line) else PLAIN
    )


def _under_names(lines: Sequence[str], parents: list[int]) -> list[int]:
    """Ties the fields of each item of a YAML list to the item's name, which may be one level in."""
    names: dict[int, int] = {}
    leading = set()  # the way from an item to its name
    for index, line in enumerate(lines):
        if (match := _NAME.match(line)) and not match[1]:
            way = [index, parents[index], parents[parents[index]] if parents[index] >= 0 else -1]
            item = next((at for at in way if at >= 0 and lines[at].lstrip().startswith("- ")), -1)
            if item >= 0 and names.setdefault(item, index) == index:
                leading.update(way[: way.index(item)])
    return [
        parent if index in leading else names.get(parent, parent)
        for index, parent in enumerate(parents)
    ]
