"""The secrets that a wrapped server was started with, which must stay out of the ledger.

A result that repeats one is not shortened, so ids, hashes, paths and words must not count.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from urllib.parse import unquote

SHORTEST = 8  # characters; shorter values turn up in any text by chance

_SECRET_NAME = re.compile(
    r"(?i)(?:token|secret|passw(?:or)?d|authorization|cookie"
    r"|(?:^|api|access|secret|private|service|role|license|subscription)[_-]?key"
    r"|(?<![a-z])(?:pat|pass|sig))$"
)
_SETTING = re.compile(r"""(?<![\w-])(?=([\w-]+)["']?(?:=|: ?)["']?((?:\w+ )?[^&;"'\s]+))""")
_PASSWORD = re.compile(r"://[^/:@]*:([^/]+)@")
# A word such as the password `postgres`, a path, or the next flag.
_ORDINARY = re.compile(r"[A-Za-z]{1,11}|(?:~|\.*|[A-Za-z]:)(?:[/\\][\w. -]+){2,}|--[a-z-]+")


def find_secrets(
    words: Sequence[str], headers: Mapping[str, str], environment: Mapping[str, str]
) -> set[str]:
    """Values with a telling name, and passwords in URLs. `words` are a command, or just a URL."""
    flags = [(flag, value) for flag, value in pairwise(words) if re.fullmatch(r"-[\w-]+", flag)]
    named = [*flags, *headers.items(), *environment.items()]
    found = []
    for text in (*words, *environment.values()):
        named += _SETTING.findall(text)
        found += _PASSWORD.findall(text)
    for name, value in named:
        if _SECRET_NAME.search(name.lstrip("-")):
            found += value.split()[-1:]  # without "Bearer"
    forms = {form for value in found for form in (value, unquote(value))}
    return {form for form in forms if len(form) >= SHORTEST and not _ORDINARY.fullmatch(form)}
