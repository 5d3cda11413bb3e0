"""The secrets that a wrapped server was started with, which must stay out of the ledger.

A result that repeats one is not shortened, so ids, hashes, paths and words must not count.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from urllib.parse import unquote

SHORTEST = 8  # characters; shorter values turn up in any text by chance
LONGEST_LABEL = 20

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# A word of a name. The first kind may end a longer word, as in PGPASSWORD.
_SECRET_WORD = re.compile(
    r"\w*(?:token|secret|passw(?:or)?d|passphrase|pwd|key|authorization|cookie|credential)s?"
    r"|pat|pass|pw|sig|signature|auth|bearer|jwt|creds|salt|pepper|mnemonic|webhook"
)
# It says something about a secret, as TOKEN_URL does, counts tokens, or is the shell's folder.
_NOT_SECRET_NAME = re.compile(
    r".* (?:(?<!secret )id|name|user|username|file|path|dir|sock|mode|type|method|provider|host"
    r"|domain|prefix|ttl|timeout|public key|(?<!webhook )(?:url|uri|endpoint))"
    r"|(?:.* )?max (?:\w+ )?tokens|(?:old)?pwd"
)
# These name a column or a project, unless they are long: Azure calls its secrets primary keys.
_LABEL_NAME = re.compile(r"(?:.* )?(?:primary|foreign|partition|sort|cache|project|space) keys?")
_SETTING = re.compile(r"""(?<![\w-])(?=([\w-]+)["']?(?:=|: ?)["']?((?:\w+ )?[^&;"'\s]+))""")
# In a URL: the password, or a user's name so long that it is a token.
_LOGIN = re.compile(r"://(?:[^/:@]*:([^/]+)|(\w{20,}))@")
# Keys whose issuers mark them as keys, under whatever name.
_ISSUED = re.compile(
    r"(?<![\w-])(?:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|AIza|eyJ)"
    r"(?=[\w.-]*[A-Z\d])[\w.-]{20,}"
)
# A word such as the password `postgres`, a path, or the next flag.
_ORDINARY = re.compile(r"[A-Za-z]{1,11}|(?:~|\.*|[A-Za-z]:)(?:[/\\][\w. -]+){2,}|--[a-z-]+")


def find_secrets(
    words: Sequence[str], headers: Mapping[str, str], environment: Mapping[str, str]
) -> set[str]:
    """Values with a telling name or shape. `words` are a command, or just a URL."""
    flags = [(flag, value) for flag, value in pairwise(words) if re.fullmatch(r"-[\w-]+", flag)]
    named = [*flags, *headers.items(), *environment.items()]
    found = []
    for text in (*words, *headers.values(), *environment.values()):
        named += _SETTING.findall(text)
        found += [password or token for password, token in _LOGIN.findall(text)]
        found += _ISSUED.findall(text)
    for name, value in named:
        if _is_secret(name, value):
            found += [value, *value.split()]  # the token after "Bearer", or a line of a PEM key
    forms = {form for value in found for form in (value, unquote(value))}
    return {form for form in forms if len(form) >= SHORTEST and not _ORDINARY.fullmatch(form)}


def _is_secret(name: str, value: str) -> bool:
    words = [word.lower() for word in _WORD.findall(name)]
    if _NOT_SECRET_NAME.fullmatch(" ".join(words)):
        return False
    if _LABEL_NAME.fullmatch(" ".join(words)):
        return len(value) > LONGEST_LABEL
    return any(map(_SECRET_WORD.fullmatch, words))
