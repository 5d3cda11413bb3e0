"""Any other text: prose, YAML, command output. Headings and indentation give its structure."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, pairwise

from windowkeeper.elide.kinds.failures import Findings
from windowkeeper.elide.kinds.prefixes import unprefixed
from windowkeeper.elide.kinds.shape import NOTABLE, WHOLE_RECORD, Shape, parents_by_indent

FEWEST_RECORDS = 5

_HEADING = re.compile(r"(#{1,4}) \S|\[[\w. \"-]+\]$|-\[ RECORD ")
_NAME = re.compile(r"\s*(?:- )?(?:name|id|(kind)|title): \S")
_ITEM = re.compile(r"\s*- [\w.-]+:(?: |$)")


def shape(lines: Sequence[str]) -> Shape:
    bodies = unprefixed(lines)
    weights = Findings(lines, bodies, names_tests=False).weights
    nesting = parents_by_indent(bodies)
    parents = _under_names(lines, nesting)
    headings: list[tuple[int, int]] = []  # each with its level
    for index, line in enumerate(lines):
        if heading := _HEADING.match(line):
            level = len(heading[1] or "#####")
            headings = [above for above in headings if above[1] < level]
        if headings and parents[index] < 0 and line:
            parents[index] = headings[-1][0]
        if heading:
            headings.append((index, level))
        if heading or _NAME.match(line):
            weights[index] = max(weights[index], NOTABLE)
    sizes = [0, *accumulate(map(len, lines))]
    stanzas = _stanzas(lines)
    for stanza in stanzas:
        for index in stanza[1:]:
            parents[index] = max(parents[index], stanza.start)
    records = [*stanzas, *_items(lines, nesting)]
    small = [
        record for record in records if sizes[record.stop] - sizes[record.start] <= WHOLE_RECORD
    ]
    return Shape("text", weights, parents, small)


def _stanzas(lines: Sequence[str]) -> list[range]:
    """Paragraphs that start with the same key as many others."""
    blanks = [index for index, line in enumerate(lines) if not line or line == "---"]
    paragraphs = [range(a + 1, b) for a, b in pairwise([-1, *blanks, len(lines)]) if b - a > 2]
    keys = [lines[paragraph.start].partition(":")[0] for paragraph in paragraphs]
    counts = Counter(keys)
    return [p for p, key in zip(paragraphs, keys, strict=True) if counts[key] >= FEWEST_RECORDS]


def _items(lines: Sequence[str], parents: Sequence[int]) -> list[range]:
    """The items of YAML lists that have fields."""
    items = []
    for start in (index for index, line in enumerate(lines) if _ITEM.match(line)):
        end = start + 1
        while end < len(lines) and parents[end] >= start:
            end += 1
        items.append(range(start, end))
    return items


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
