"""The form in which queries, texts and the index are compared."""

from __future__ import annotations

import re

_BACKSLASHES = re.compile(r"\\\\+")
_ESCAPE = r"\\u(?!00[0-7])[0-9a-fA-F]{4}"  # outside ASCII, so that a text keeps its lines
_ESCAPES = re.compile(f"{_ESCAPE}(?:{_ESCAPE})*")  # a literal start is searched for quickly


def fold(text: str) -> str:
    """Without case, and with what JSON escaped as a user would type it."""
    text = _ESCAPES.sub(_unescaped, _BACKSLASHES.sub(r"\\", text))
    return text.replace('\\"', '"').casefold()


def _unescaped(escapes: re.Match[str]) -> str:
    return bytes.fromhex(escapes[0].replace("\\u", "")).decode("utf-16-be", "replace")
