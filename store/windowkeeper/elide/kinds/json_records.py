"""JSON and JSON lines: whole fields and records, each with the id of what it belongs to.

The text is scanned and never parsed, so an excerpt is verbatim and cut-off JSON works too.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from windowkeeper.elide.kinds.rows import odd_rows
from windowkeeper.elide.kinds.shape import CONTEXT, NOTABLE, SCAFFOLD, VITAL, trouble_rating
from windowkeeper.elide.layout import JSON_START, LONG_STRING, STRING

if TYPE_CHECKING:
    from windowkeeper.elide.units import Units

SMALL_RECORD = 60  # characters up to which a flat record is one unit
LONGEST_FIELD = 1000
MANY_ROWS = 20

_SCALARS = rf'(?:{STRING}|[^"{{}}\[\],\n]++)*+'
_FLAT = rf'(?:{STRING}|[^"{{}}\[\]]++)'
_SMALL = rf"\{{(?=[^{{}}]{{0,{SMALL_RECORD}}}+\}}){_FLAT}*+\}}|\[(?=[^\[\]]{{0,30}}+\]){_FLAT}*+\]"
_UNIT = re.compile(
    rf"(?P<body>\s*+{_SCALARS}(?:(?P<small>{_SMALL})|(?P<opens>[{{\[]))?)"
    rf"(?(opens)|(?P<closes>(?:\s*+[}}\]])*+),?)(?:\r?\n)?"
)
_TOP_LEVEL = re.compile(rf"{JSON_START.pattern}|\s*+(?:\{{\}}|\[\])")
_CELL = re.compile(rf'"([^"\\]{{1,60}})": ?({STRING}|[\w.+-]+)')
_ID_FIELD = re.compile(r'\s*"(?:\w*(?:_id|Id|ID|_number)|id|uid|key|name|title|url|path)": ?["\d]')
_BAD_NEWS = re.compile(r'"errors?": ?+(?!null|false|""|\[\]|0)')


@dataclass(slots=True)
class _Container:
    opener: int
    is_array: bool
    members: list[int] = field(default_factory=list)  # the first unit of each
    id_field: int | None = None


def add_json(units: Units, text: str) -> str:
    """Adds the JSON that the text starts with, and returns what follows it."""
    rest = ""
    stack = [_Container(-1, is_array=True)]  # JSON lines are the rows of an unwritten array
    for match in _UNIT.finditer(text):
        if not match[0]:
            continue
        if len(stack) == 1 and not _TOP_LEVEL.match(text, match.start()):
            rest = text[match.start() :]
            break
        holder, first = stack[-1], len(units.texts)
        _add_member(units, match[0], holder.opener)
        holder.members.append(first)
        if holder.id_field is None and not holder.is_array and _ID_FIELD.match(match[0]):
            holder.id_field = first
        if match["opens"]:
            stack.append(_Container(first, is_array=match["opens"] == "["))
        for _ in "".join((match["closes"] or "").split())[: len(stack) - 1]:
            _close(units, stack.pop(), len(stack))
    while stack:
        _close(units, stack.pop(), len(stack))
    return rest


def _add_member(units: Units, text: str, parent: int) -> None:
    if len(text) >= LONGEST_FIELD or (len(text) >= LONG_STRING and text.count("\\n") > 2):
        first = len(units.texts)
        kind = units.add_enormous(text, parent)
        for index in range(first + 1, len(units.texts)):  # the first has the field's name
            if units.parents[index] == parent and units.parents[first] == parent:
                units.parents[index] = first
        units.kind = kind if len(text) > 4 * LONGEST_FIELD else units.kind
        return
    if text.rstrip().endswith(("{", "[")) or not text.strip("]}, \r\n"):
        rating = SCAFFOLD
    else:
        rating = VITAL if _BAD_NEWS.search(text) else trouble_rating(text)
    units.spacious.add(units.add(text, rating, parent))


def _close(units: Units, container: _Container, depth: int) -> None:
    members = container.members
    if container.id_field is not None:
        units.weights[container.id_field] = max(units.weights[container.id_field], NOTABLE)
        for member in members:
            if member != container.id_field and units.parents[member] == container.opener:
                units.parents[member] = container.id_field
    is_keyed = len(members) >= MANY_ROWS and all("{" in units.texts[m] for m in members)
    if not (container.is_array or is_keyed) or len(members) < 2:
        return
    rows = list(zip(members, [*members[1:], len(units.texts)], strict=True))
    units.rows.update((start, (end, depth)) for start, end in rows)
    cells = [[c for text in units.texts[a:b][:40] for c in _CELL.findall(text)] for a, b in rows]
    # The first row shows the shape of the others.
    for weight, chosen in (
        (CONTEXT if len(rows) >= MANY_ROWS else NOTABLE, {0}),
        (VITAL, odd_rows(cells)),
    ):
        for start, end in (rows[row] for row in chosen):
            for index in range(start, min(end, start + 12)):
                if units.weights[index] > SCAFFOLD:
                    units.weights[index] = max(units.weights[index], weight)
