"""What a logger, a container or a CI service writes before each line, and its indentation."""

from __future__ import annotations

import re
from collections.abc import Sequence

from windowkeeper.elide.kinds.shape import share

EDGE = 5  # lines at each end, which may be a tool's own
LONGEST = 120  # characters

_DATE, _TIME = r"\d{4}[-/]\d\d[-/]\d\d", r"\d\d:\d\d:\d\d[\d.,]*(?:Z|[+-]\d\d:?\d\d)?"
_USUAL = re.compile(
    rf"(?:(?:(?:[^\t]{{1,80}}\t){{0,2}}\ufeff?(?:{_DATE}[T ])?{_TIME}(?: std(?:out|err) [FP])?"
    r"|\[\w[^\]]{0,60}\]:?"  # a level, a process or a counter
    r"|[a-zA-Z][\w.-]*+ ++\||#\d+(?: \d+\.\d+)?"  # a service, or a step of a build
    r"|[\w@/-]++:[a-z][\w:-]*:|remote:)(?: |$))++"  # a package's task
)
_NUMBER = re.compile(r"\d+")
_UP_TO_A_SIGN = re.compile(r".*[^\w\s](?= |$)")


def unprefixed(lines: Sequence[str]) -> Sequence[str]:
    """Where most lines have a prefix, one without continues the line above, and is indented."""
    lines = _less_shared_start(lines)
    prefixed = share(_USUAL, lines)
    if prefixed < 0.2:
        return lines
    indent = " " if prefixed > 0.5 else ""
    return [line[m.end() :] if (m := _USUAL.match(line)) else indent + line for line in lines]


def _less_shared_start(lines: Sequence[str]) -> Sequence[str]:
    """Whatever every line starts with, apart from its numbers, is a prefix."""
    inner = [line for line in lines[EDGE:-EDGE] if line]
    if len(inner) < 2 * EDGE or _NUMBER.sub("0", inner[0][:1]) != _NUMBER.sub("0", inner[-1][:1]):
        return lines
    shared = ""
    for some in (inner[:: len(inner) // EDGE], inner):
        starts = [_NUMBER.sub("0", line[:LONGEST]) for line in some]
        if not (found := _UP_TO_A_SIGN.match(_common_start(min(starts), max(starts)))):
            return lines
        shared = found[0]
    prefix = re.compile(re.escape(shared).replace("0", r"\d+") + " ?")
    return [line[m.end() :] if (m := prefix.match(line)) else line for line in lines]


def _common_start(one: str, other: str) -> str:
    return next((one[:at] for at, letter in enumerate(one) if letter != other[at]), one)
