"""How a result is laid out in its file: as it came, but for line breaks in very long JSON."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise

LONG_LINE = 500
LONG_STRING = 200
STRING = r'"(?:[^"\\\n]++|\\.)*+"?'  # the last quote is missing where a host cut the output
JSON_START = re.compile(
    r"\s*+(?:\[\s*+)++-?\d[\d.eE+-]*+,"
    r'|\s*+(?:\[\s*+)*+(?:\{\s*+"|(?<=[\[\s])"|"(?:[^"\\\n]|\\.){0,200}+":)'
)

_RECORD_END = r'\},(?= ?(?:"[^"\\]{0,200}": ?)?\{)|\],(?= ?\[)'
# Steps over all that cannot hold a break, up to a record's end or a string with escapes.
_NEXT = re.compile(
    rf'(?:[^"}}\]]++|"[^"\\]*+"|(?!{_RECORD_END})[}}\]])*+(?:(?P<string>{STRING})|(?P<end>..)|$)'
)
_ESCAPE = re.compile(r"\\.")


def breaks(text: str) -> Iterator[int]:
    """The offsets at which the file has a line break that the text lacks."""
    stop = -1
    for length in map(len, text.split("\n")):
        begin, stop = stop + 1, stop + 1 + length
        if length < LONG_LINE or not JSON_START.match(text, begin, stop):
            continue
        for token in _NEXT.finditer(text, begin, stop):
            start, end = token.span("string")
            if token["end"]:
                yield token.end()
            elif end - start >= LONG_STRING:
                escapes = _ESCAPE.finditer(text, start, end - 1)
                yield from (escape.end() for escape in escapes if escape[0] == "\\n")


def lay_out(text: str) -> str:
    return "\n".join(text[a:b] for a, b in pairwise([0, *breaks(text), len(text)]))


def split_lines(text: str) -> list[str]:
    """Lines with their ends, as file tools count them: only a line feed ends one."""
    *lines, rest = text.split("\n")
    return [line + "\n" for line in lines] + ([rest] if rest else [])


def count_lines(text: str) -> int:
    return text.count("\n") + (not text.endswith("\n") and bool(text))
