"""The secrets that a wrapped server was started with, which must stay out of the ledger."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from os.path import exists
from urllib.parse import unquote

SHORTEST = 8  # characters; shorter values turn up in any text by chance

_SECRET_NAME = re.compile(
    r"(?i)(?:key|token|secret|passw(?:or)?d|credentials?|authorization|cookie"
    r"|(?<![a-z])(?:pat|pass|pwd|auth|sig))(?![a-z])"
)
_SETTING = re.compile(r"""(?<![\w-])(?=([\w-]+)["']?(?:=|: ?)["']?((?:\w+ )?[^&;"'\s]+))""")
_PASSWORD = re.compile(r"://[^/:@]*:([^/]+)@")
_OPAQUE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w=+]{20,}|(?=.*\d)(?=.*[A-Z])[\w=+-]{20,}")


def find_secrets(
    words: Sequence[str], headers: Mapping[str, str], environment: Mapping[str, str]
) -> set[str]:
    """Values with a telling name, passwords in URLs, and random-looking words.

    `words` are a command, or just a URL.
    """
    flags = [(flag, value) for flag, value in pairwise(words) if re.fullmatch(r"-[\w-]+", flag)]
    named = [*flags, *headers.items(), *environment.items()]
    found = [*_random_words([*words, *headers.values()])]
    for text in (*words, *environment.values()):
        named += _SETTING.findall(text)
        found += _PASSWORD.findall(text)
    for name, value in named:
        if _SECRET_NAME.search(name) and not exists(value):  # noqa: PTH110  (Path's may raise)
            found += [value, *value.split()[-1:]]  # with and without "Bearer"
    return {form for value in found for form in (value, unquote(value)) if len(form) >= SHORTEST}


def _random_words(words: Sequence[str]) -> Iterator[str]:
    for word in words:
        parts = re.split(r"[/?&=:@]", word) if "://" in word else [word]
        yield from filter(_OPAQUE.fullmatch, parts)
