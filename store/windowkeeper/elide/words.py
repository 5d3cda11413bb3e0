"""Distinctive words: the ids, paths, numbers and identifiers that a model cannot guess."""

from __future__ import annotations

import re
from functools import lru_cache

_ESCAPE = re.compile(r"\\+[nrt]")
_WORD = re.compile(r"\w[\w./@:#-]{2,200}\w")
_DISTINCTIVE = re.compile(r"[\d_]|\w[./@]\w|[a-z][A-Z]")
_JOINT = re.compile(r"[./@:#]+")
_TERM = re.compile(r"[^\W\d_]{4,30}")


def words(text: str) -> set[str]:
    if "\\" in text:
        text = _ESCAPE.sub(" ", text)
    return {word for found in _WORD.findall(text) for word in _distinctive(found)}


@lru_cache(maxsize=1 << 15)
def _distinctive(word: str) -> tuple[str, ...]:
    return (word,) if _DISTINCTIVE.search(word) else ()


def terms(text: str) -> set[str]:
    """Ordinary words, by which a line is found to be about the task."""
    return set(_TERM.findall(text.lower()))
