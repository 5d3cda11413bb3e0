"""The marker, `[... what left -> where]`, and the spans that it names."""

from __future__ import annotations

import re
from typing import NamedTuple

OPENING = "[... "
FULL_MARKER = 21  # tokens, with its path
_MARKER = re.compile(r"^\[\.\.\. .*\]$", re.MULTILINE)  # it has a line to itself
_SPAN = re.compile(r"(.*?)(?::(\d{1,12})(?:-(\d{1,12}))?)?", re.DOTALL)


class Span(NamedTuple):
    """A file, or lines of it counted from 1 with both ends included."""

    path: str
    first: int | None = None
    last: int | None = None

    def __str__(self) -> str:
        if self.first is None:
            return self.path
        end = "" if self.last in (None, self.first) else f"-{self.last}"
        return f"{self.path}:{self.first}{end}"


def marker(what: str, where: Span | None = None) -> str:
    return f"{OPENING}{what} -> {where}]" if where else f"{OPENING}{what}]"


def markers_in(text: str) -> list[str]:
    return _MARKER.findall(text)


def is_only_markers(text: str) -> bool:
    return text.startswith(OPENING) and not _MARKER.sub("", text).strip()


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def parse_span(text: str) -> Span:
    """Reads `path`, `path:7`, `path:7-90` or a whole marker."""
    text = text.strip()
    if text.startswith(OPENING):
        text = text.removesuffix("]").partition(" -> ")[2] or text
    path, first, last = _SPAN.fullmatch(text).groups()  # type: ignore[union-attr]  # matches all
    return Span(path, int(first), int(last or first)) if first else Span(path)
