"""JSON and JSON lines: whole fields and records, each with the id of what it belongs to.

The text is scanned and never parsed, so an excerpt is verbatim and cut-off JSON works too.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from itertools import pairwise

from windowkeeper.elide.kinds.failures import Findings
from windowkeeper.elide.kinds.oddness import FEWEST_LINES, FEWEST_ROWS, odd_rows
from windowkeeper.elide.kinds.shape import (
    ALARM,
    CONTEXT,
    NOTABLE,
    PASSING,
    PLAIN,
    SCAFFOLD,
    VITAL,
    WHOLE_RECORD,
)
from windowkeeper.elide.kinds.signs import trouble_rating
from windowkeeper.elide.layout import JSON_START, LONG_STRING, STRING
from windowkeeper.elide.units import Units, unescaped

SMALL_RECORD = 60  # characters up to which a flat record is one unit
LONGEST_FIELD = 1000
MANY_ROWS = 20

_SCALARS = rf'(?:{STRING}|[^"{{}}\[\],\n]++)*+'
_FLAT = rf'(?:{STRING}|[^"{{}}\[\]]++)'
_SMALL = rf"\{{(?=[^{{}}]{{0,{SMALL_RECORD}}}+\}}){_FLAT}*+\}}|\[(?=[^\[\]]{{0,30}}+\]){_FLAT}*+\]"
_UNIT = re.compile(rf"\s*+{_SCALARS}(?:{_SMALL}|(?P<opens>[{{\[]))?(?(opens)|,?)(?:\r?\n)?")
_FLAT_ROW = re.compile(rf"\s*+\{{(?=[^{{}}]{{0,{WHOLE_RECORD}}}+\}}){_FLAT}*+\}},?(?:\r?\n)?")
_CLOSER = re.compile(r"\s*+[}\]],?(?:\r?\n)?")
_TOP_LEVEL = re.compile(rf"{JSON_START.pattern}|\s*+(?:\{{\}}|\[\])")
_CELL = re.compile(rf'"([^"\\]{{1,60}})": ?({STRING}|[\w.+-]+)')
_ID_FIELD = re.compile(r'\s*"(?:\w*(?:_id|Id|ID|_number)|id|uid|key|name|title|url|path)": ?["\d]')
_BAD_NEWS = re.compile(
    r'"(?:err|errors?|failures?\w*|exception)": ?+(?!null|false|""|\[\s*\]|\{\s*\}|0)'
    r'|": ?"(?i:fail|failed|failure|error|fatal)"|"(?:success|passed|ok)": ?false'
)
_MESSAGE = re.compile(r'"(?i:msg|message|log|output|text|line)": ?"((?:[^"\\]|\\.){0,500})')
_VALUE = re.compile(r'\s*"(?:expected|actual|received|got|want|message)":')
_GOOD_NEWS = re.compile(r'": ?"(?i:pass|passed)"')


@dataclass(slots=True)
class _Container:
    opener: int
    is_array: bool
    members: list[int] = field(default_factory=list)  # the first unit of each
    id_field: int | None = None
    has_failed: bool = False


def add_json(units: Units, text: str) -> str:
    """Adds the JSON that the text starts with, and returns what follows it."""
    at = 0
    stack = [_Container(-1, is_array=True)]  # JSON lines are the rows of an unwritten array
    while at < len(text) and (len(stack) > 1 or _TOP_LEVEL.match(text, at)):
        holder, first = stack[-1], len(units.texts)
        if closer := _CLOSER.match(text, at):
            at = closer.end()
            _close(units, stack.pop(), len(stack), closer[0], stack[-1])
            continue
        match = (holder.is_array and _FLAT_ROW.match(text, at)) or _UNIT.match(text, at)
        assert match  # every part of the pattern is optional
        member, at = match[0], match.end()
        _add_member(units, member, holder.opener)
        holder.members.append(first)
        if holder.id_field is None and not holder.is_array and _ID_FIELD.match(member):
            holder.id_field = first
        is_opener = match.lastgroup == "opens"
        has_failed = bool(_BAD_NEWS.search(member)) if is_opener else units.weights[first] >= ALARM
        holder.has_failed |= has_failed and not holder.is_array
        if is_opener:
            stack.append(_Container(first, match["opens"] == "[", has_failed=has_failed))
    while stack:
        _rate_members(units, stack.pop(), len(stack))
    return text[at:]


def _add_member(units: Units, text: str, parent: int) -> None:
    if len(text) >= LONGEST_FIELD or (len(text) >= LONG_STRING and text.count("\\n") > 2):
        first = len(units.texts)
        kind = units.add_enormous(text, parent)
        for index in range(first + 1, len(units.texts)):  # the first has the field's name
            if units.parents[index] == parent and units.parents[first] == parent:
                units.parents[index] = first
        units.kind = kind if len(text) > 4 * LONGEST_FIELD else units.kind
        return
    if text.rstrip().endswith(("{", "[")) or not text.strip(", \r\n"):
        rating = SCAFFOLD
    else:
        rating = ALARM if _BAD_NEWS.search(text) else trouble_rating(text)
    units.spacious.add(units.add(text, rating, parent))


def _close(
    units: Units, container: _Container, depth: int, closer: str, holder: _Container
) -> None:
    opener = container.opener
    _rate_members(units, container, depth)
    if holder.is_array:
        units.texts[-1] += closer
        # One of JSON lines is a line as well as a record.
        _make_whole(units, opener, LONGEST_FIELD if holder.opener < 0 else WHOLE_RECORD)
    elif not _make_whole(units, opener, WHOLE_RECORD // 2, closer):
        # Without it, the fields that follow would seem to be inside.
        last = units.add(closer, SCAFFOLD, opener)
        units.spacious.add(last)
        units.companions[opener] = [last]


def _make_whole(units: Units, first: int, most: int, closer: str = "") -> bool:
    """Makes one unit of the last few, if they are a small record."""
    if len(units.texts) - first > most // 4:
        return False
    text = "".join(units.texts[first:]) + closer
    if len(" ".join(text.split())) > most:
        return False
    units.merge_from(first, text)
    return True


def _rate_members(units: Units, container: _Container, depth: int) -> None:
    members = container.members
    if container.id_field is not None:
        units.weights[container.id_field] = max(units.weights[container.id_field], NOTABLE)
        for member in members:
            if member != container.id_field and units.parents[member] == container.opener:
                units.parents[member] = container.id_field
    if container.has_failed and depth > 1:  # its other fields say what failed, and how
        for member in members[:MANY_ROWS]:
            if units.weights[member] > SCAFFOLD:
                rating = ALARM if _VALUE.match(units.texts[member]) else VITAL
                units.weights[member] = max(units.weights[member], rating)
    is_keyed = len(members) >= MANY_ROWS and all("{" in units.texts[m] for m in members)
    if (container.is_array or is_keyed) and len(members) > 1:
        _rate_rows(units, list(pairwise([*members, len(units.texts)])), depth)


def _rate_rows(units: Units, rows: list[tuple[int, int]], depth: int) -> None:
    units.rows.update((start, (end, depth)) for start, end in rows)
    texts = ["".join(units.texts[start:end][:40]) for start, end in rows]
    passing = {row for row, text in enumerate(texts) if _GOOD_NEWS.search(text)}
    passing -= {row for row in passing if max(units.weights[slice(*rows[row])]) >= ALARM}
    odd = odd_rows([_CELL.findall(text) for text in texts]) if len(rows) >= FEWEST_ROWS else set()
    # The first row shows the shape of the others.
    for weight, chosen in ((CONTEXT if len(rows) >= MANY_ROWS else NOTABLE, {0}), (VITAL, odd)):
        for start, end in (rows[row] for row in chosen - passing):
            for index in range(start, min(end, start + 12)):
                is_inner_row = index > start and index in units.rows
                if units.weights[index] > SCAFFOLD and not is_inner_row:
                    units.weights[index] = max(units.weights[index], weight)
    for start, end in (rows[row] for row in passing):
        units.weights[start:end] = [PASSING] * (end - start)
    if depth == 0 and len(rows) >= FEWEST_LINES:  # JSON lines are often a log
        said = [unescaped(m[1]) if (m := _MESSAGE.search(text)) else text for text in texts]
        found = Findings(texts, said, names_tests=True).weights
        for (start, end), weight in zip(rows, found, strict=True):
            if end - start == 1 and weight > PLAIN and units.weights[start] > PASSING:
                units.weights[start] = max(units.weights[start], weight)
