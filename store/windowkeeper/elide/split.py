"""Dividing a text into rated units, by what its content looks like."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import groupby

from windowkeeper.elide import layout
from windowkeeper.elide.kinds import markup, uncoloured
from windowkeeper.elide.kinds.json_records import add_json
from windowkeeper.elide.kinds.shape import NOISE, PLAIN
from windowkeeper.elide.kinds.signs import trouble_rating
from windowkeeper.elide.units import Units
from windowkeeper.elide.unreadable import Stretch

LONG_JSON_LINE = 200

# Of a larger text, only the start and the end are read closely. The middle is skimmed for errors.
CLOSELY_READ = (700_000, 300_000)  # characters
BLOCK = 1500
_ERROR_WORDS = ("rror", "ERR", "FAIL", "fatal", "FATAL", "panic", "Exception")
_BOUNDARIES = [re.compile(pattern) for pattern in (r"\n|\\n", r"\},", r"[\s,]")]


def split(text: str, stretches: Sequence[Stretch] = ()) -> Units:
    """The unreadable stretches have no say in how the rest is divided and rated."""
    if not stretches:
        return _split(text)
    starts, ends = [0, *(s.end for s in stretches)], [*(s.start for s in stretches), len(text)]
    readable = _split("".join(text[a:b] for a, b in zip(starts, ends, strict=True)))
    return _with_unreadable(readable, text, stretches)


def _with_unreadable(old: Units, text: str, stretches: Sequence[Stretch]) -> Units:
    """Puts each stretch back as a unit. The pieces of a unit that it divides stay together."""
    units, ahead, at = Units(old.kind), list(reversed(stretches)), 0
    firsts, owners, divided = [], [], []  # in new units, for the old ones

    def add_stretch() -> None:
        nonlocal at
        start, at, what = ahead.pop()
        units.unreadable[units.add(text[start:at], NOISE)] = what

    for index, whole in enumerate(old.texts):
        firsts.append(len(units.texts))
        pieces, left = [], len(whole)
        while left:
            if ahead and ahead[-1].start == at:
                add_stretch()
            size = min(left, ahead[-1].start - at) if ahead else left
            pieces.append(units.add(text[at : at + size], old.weights[index]))
            at, left = at + size, left - size
        owners.append(pieces[0])
        if len(pieces) > 1:
            divided.append(range(pieces[0], pieces[-1] + 1))
        elif index in old.spacious:
            units.spacious.add(pieces[0])
    firsts.append(len(units.texts))
    if ahead:
        add_stretch()
    for index, parent in enumerate(old.parents):
        for unit in range(firsts[index], firsts[index + 1]):
            units.parents[unit] = owners[parent] if parent >= 0 else -1
    units.companions = {owners[a]: [owners[b] for b in bs] for a, bs in old.companions.items()}
    for together in divided:
        units.tie(together)
    units.rows = {firsts[start]: (firsts[end], depth) for start, (end, depth) in old.rows.items()}
    units.skimmed = range(firsts[old.skimmed.start], firsts[old.skimmed.stop])
    return units


def _split(text: str) -> Units:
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
        if markup.is_xml(lines):
            lines = [element for line in lines for element in markup.elements(line)]
            readable = [line.rstrip("\r\n") for line in lines]
        else:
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
