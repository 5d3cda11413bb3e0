"""Distinctive words: the ids, paths, numbers and identifiers that a model cannot guess."""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import chain

_ESCAPE = re.compile(r"\\(?<!\\\\)\\*+(?:[nrt]|u[0-9a-f]{4})")
_TOKEN = re.compile(r"\b(?![a-z]++(?![\w./@:#-]))\w[\w./@:#-]{2,200}\w")  # no plain word
_ASCII_TOKEN = re.compile(_TOKEN.pattern, re.ASCII)  # nearly twice as fast
_DISTINCTIVE = re.compile(r"[\d_]|\w[./@]\w|[a-z][A-Z]")
_LINE_NUMBER = re.compile(r"(?<=[a-z])(?::\d+:|-\d+-)")
_JOINT = re.compile(r"[./@:#]+")
_TERM = re.compile(r"[A-Z]?[a-z]{4,30}|[A-Z]{4,30}|[^\W\d_A-Za-z]{2,30}")


def words(text: str) -> tuple[str, ...]:
    """Each once, in order."""
    if "\\" in text:
        text = _ESCAPE.sub(" ", text)
    tokens = (_ASCII_TOKEN if text.isascii() else _TOKEN).findall(text)
    return tuple(dict.fromkeys(chain.from_iterable(map(_words_of, tokens)))) if tokens else ()


@lru_cache(maxsize=1 << 14)
def _words_of(token: str) -> tuple[str, ...]:
    """The token, and the names inside it: a model may use `main.go` or `Reader` alone."""
    if not _DISTINCTIVE.search(token):
        return ()
    if not _JOINT.search(token):
        return (token,)
    wholes = _LINE_NUMBER.split(token)
    inner = [whole.rpartition("/")[2] for whole in wholes]
    inner += [name for name in _JOINT.split(token) if not name[:1].isdigit()]
    return tuple(word for word in wholes + inner if len(word) > 3 and _DISTINCTIVE.search(word))


def terms(text: str) -> tuple[str, ...]:
    """Ordinary words in lower case, also those inside identifiers. Each once, in order."""
    return tuple(dict.fromkeys(map(str.lower, _TERM.findall(text))))
