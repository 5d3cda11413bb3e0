"""XML, such as a report of tests: whole elements, each under the tags that it stands in."""

from __future__ import annotations

import html
import re
from collections.abc import Sequence
from itertools import accumulate

from windowkeeper.elide.kinds.failures import Findings
from windowkeeper.elide.kinds.shape import ALARM, PASSING, SCAFFOLD, WHOLE_RECORD, Shape

SEARCHED = 8  # lines in which it must start: a tool may write some before it

_START = re.compile(r"\ufeff?\s*<(?:\?xml |testsuite)")
_PAGE = re.compile(r"(?i)<(?:!doctype html|html)")
_TAG = re.compile(r"<(/?)([A-Za-z][\w:.-]*+)(?:\s[^<>]*?)?(/?)>")
_CLOSING = re.compile(r"(?:\s*</[\w:.-]+>)+\s*")
_ELEMENT = re.compile(r"(?<=>)(?=<[\w:-]++(?: |><\w))")


def is_xml(lines: Sequence[str]) -> bool:
    start = lines[:SEARCHED]
    return any(map(_START.match, start)) and not any(_PAGE.search(line, 0, 500) for line in start)


def elements(line: str) -> list[str]:
    """A long line, divided before each element that has attributes or children."""
    return _ELEMENT.split(line) if len(line) > WHOLE_RECORD else [line]


def shape(lines: Sequence[str]) -> Shape | None:
    if not is_xml(lines):
        return None
    sizes = [0, *accumulate(len(line.strip()) for line in lines)]
    parents, records = [], []
    opened: list[tuple[str, int]] = []
    for index, line in enumerate(lines):
        parents.append(opened[-1][1] if opened else -1)
        for is_closing, name, is_empty in _TAG.findall(line):
            if not (is_closing or is_empty):
                opened.append((name, index))
            # Text in CDATA may look like tags that never close.
            elif is_closing and name in (names := [known for known, _ in opened[-20:]]):
                depth = len(opened) - 1 - names[::-1].index(name)
                start = opened[depth][1]
                del opened[depth:]
                if start < index and sizes[index + 1] - sizes[start] <= WHOLE_RECORD:
                    records.append(range(start, index + 1))
    said = [html.unescape(line) for line in lines]
    # What an element holds is nested in it, however it is indented.
    depths = [0] * len(lines)
    for index, parent in enumerate(parents):
        depths[index] = min(depths[parent] + 1, 40) if parent >= 0 else 0
    bodies = [" " * depth + line.lstrip() for depth, line in zip(depths, said, strict=True)]
    weights = Findings(said, bodies, names_tests=True).weights
    for index, line in enumerate(lines):
        if _CLOSING.fullmatch(line):
            weights[index] = SCAFFOLD
    for record in records:
        if "<testcase" in lines[record.start] and max(weights[i] for i in record) < ALARM:
            weights[record.start : record.stop] = [PASSING] * len(record)
    kind = "log" if any("<testcase" in line for line in lines) else "text"
    return Shape(kind, weights, parents, records)
