"""Distinctive words: the ids, paths, numbers and identifiers that a model cannot guess."""

from __future__ import annotations

import re
from functools import lru_cache

_ESCAPE = re.compile(r"\\+(?:[nrt]|u[0-9a-f]{4})")
_TOKEN = re.compile(r"\w[\w./@:#-]{2,200}\w")
_DISTINCTIVE = re.compile(r"[\d_]|\w[./@]\w|[a-z][A-Z]")
_LINE_NUMBER = re.compile(r"(?<=[a-z])(?::\d+:|-\d+-)")
_JOINT = re.compile(r"[./@:#]+")
_TERM = re.compile(r"[A-Z]?[a-z]{4,30}|[A-Z]{4,30}|[^\W\d_A-Za-z]{2,30}")
_CLASSES = [(re.compile(p), s) for p, s in ((r"[a-z]+", "a"), (r"[A-Z]+", "A"), (r"\d+", "9"))]


def words(text: str) -> set[str]:
    if "\\" in text:
        text = _ESCAPE.sub(" ", text)
    return {word for token in _TOKEN.findall(text) for word in _words_of(token)}


@lru_cache(maxsize=1 << 14)
def _words_of(token: str) -> tuple[str, ...]:
    """The token, and the names inside it: a model may use `main.go` or `Reader` alone."""
    if not _DISTINCTIVE.search(token):
        return ()
    wholes = _LINE_NUMBER.split(token)
    inner = [w.rpartition("/")[2] for w in wholes]
    inner += [name for name in _JOINT.split(token) if not name[:1].isdigit()]
    return tuple({w for w in wholes + inner if len(w) > 3 and _DISTINCTIVE.search(w)})


def pattern(word: str) -> str:
    """The word's look: `HAT045` and `ORD7` are both `A9`."""
    for letters, symbol in _CLASSES:
        word = letters.sub(symbol, word)
    return word


def terms(text: str) -> set[str]:
    """Ordinary words, also those inside identifiers, by which a line is about the task."""
    return set(map(str.lower, _TERM.findall(text)))
