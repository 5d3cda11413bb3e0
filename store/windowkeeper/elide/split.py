"""Dividing a text into rated units, by what its content looks like."""

from __future__ import annotations

import re
from itertools import groupby

from windowkeeper.elide import layout
from windowkeeper.elide.kinds import uncoloured
from windowkeeper.elide.kinds.json_records import add_json
from windowkeeper.elide.kinds.shape import NOISE, PLAIN, trouble_rating
from windowkeeper.elide.units import Units

LONG_JSON_LINE = 200

# Of a larger text, only the start and the end are read closely. The middle is skimmed for errors.
CLOSELY_READ = (700_000, 300_000)  # characters
BLOCK = 1500
_ERROR_WORDS = ("rror", "ERR", "FAIL", "fatal", "FATAL", "panic", "Exception")
_BOUNDARIES = [re.compile(pattern) for pattern in (r"\n|\\n", r"\},", r"[\s,]")]


def split(text: str) -> Units:
    units = Units()
    if len(text) <= sum(CLOSELY_READ) + 2 * BLOCK:
        _add(units, text)
        return units
    start, end = _boundary(text, CLOSELY_READ[0]), _boundary(text, len(text) - CLOSELY_READ[1])
    _add(units, text[:start])
    kind, first = units.kind, len(units.texts)
    while start < end:
        start, block = (past := min(end, _boundary(text, start + BLOCK))), text[start:past]
        _skim(units, block)
    units.skimmed = range(first, len(units.texts))
    _add(units, text[end:])
    units.kind, units.rows = kind, {}  # rows that were not all counted are not reported
    return units


def _add(units: Units, text: str) -> None:
    largest = 0
    if layout.JSON_START.match(text) and text.lstrip()[0] != '"':
        units.kind = "json"
        rest = add_json(units, text)
        text, largest = rest, len(text) - len(rest)
    for is_json, group in groupby(layout.split_lines(text), _is_json_line):
        rest = "".join(group)
        if is_json and not (rest := add_json(units, rest)):
            continue
        lines = layout.split_lines(rest)
        readable = uncoloured(rest).replace("\r\n", "\n").split("\n")[: len(lines)]
        kind = units.add_lines(lines, readable)
        if len(rest) > largest:
            units.kind, largest = kind, len(rest)


def _is_json_line(line: str) -> bool:
    return len(line) >= LONG_JSON_LINE and line[0] in "{[" and bool(layout.JSON_START.match(line))


def _boundary(text: str, at: int) -> int:
    """The next end of a line nearby, or else of a record, or else of a word."""
    found = (pattern.search(text, at, at + BLOCK) for pattern in _BOUNDARIES)
    return next((match.end() for match in found if match), at)


def _skim(units: Units, block: str) -> None:
    """Adds the block as one unit, or as three if it has an error line."""
    at = next((at for word in _ERROR_WORDS if (at := block.find(word)) >= 0), -1)
    start, end = block.rfind("\n", 0, at) + 1, block.find("\n", at) + 1 or len(block)
    rating = trouble_rating(uncoloured(block[start:end])) if at >= 0 else PLAIN
    if rating == PLAIN:
        units.add(block, NOISE)
        return
    for text, weight in ((block[:start], NOISE), (block[start:end], rating), (block[end:], NOISE)):
        if text:
            units.add(text, weight)
