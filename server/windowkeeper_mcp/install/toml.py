"""The edits of `jsonc`, for TOML.

tomlkit keeps comments, but it can put a table amid dotted keys, and it takes the comments above
a table for part of the one before. So edits are made on lines where they can be, and each is
checked against its intent.
"""

from __future__ import annotations

import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Any

import tomlkit

from windowkeeper import InputError
from windowkeeper_mcp.install.jsonc import Keys

# A header, with the blank line before it, down to the last line of its keys.
_SECTION = re.compile(r"(?m)^\n?([ \t]*\[.*)\n?(?:(?:[ \t]*(?:#.*)?\n)*+[ \t]*[^\s#\[].*\n?)*")
_DIRECTIVES = re.compile(r"\A(?:#:.*\n)*")


class TomlDocument:
    def __init__(self, text: str) -> None:
        self.text = text

    def value(self) -> Any:
        return tomllib.loads(self.text)

    def set(self, keys: Keys, value: object) -> None:
        if isinstance(value, dict) and len(keys) <= 2:  # a server, rather than its `env`
            end = len(self.text)
            nested = reduce(lambda inner, key: {key: inner}, reversed(keys), value)
            lines = "\n" * bool(self.text) + tomlkit.dumps(nested)
        elif len(keys) == 1:  # above every table, but below a directive such as `#:schema`
            end, lines = (
                len(_DIRECTIVES.findall(self.text)[0]),
                tomlkit.dumps({str(keys[0]): value}),
            )
        else:
            ends = (s.end() for s in _SECTION.finditer(self.text) if _opens(s[1], keys[:-1]))
            end, lines = next(ends, 0), tomlkit.dumps({str(keys[-1]): _inline(value)})
        line_end = "\n" * (self.text[:end][-1:] not in ("", "\n"))
        added = self.text[:end] + line_end + lines + self.text[end:]
        self._edit(keys[:-1], lambda parent: parent.update({keys[-1]: _inline(value)}), added)

    def prepend(self, keys: Keys, value: str) -> None:
        self._edit(keys, lambda array: array.insert(0, value))

    def delete(self, keys: Keys) -> None:
        without = _SECTION.sub(lambda found: "" if _opens(found[1], keys) else found[0], self.text)
        self._edit(keys[:-1], lambda parent: parent.pop(keys[-1]), without)

    def _edit(self, keys: Keys, change: Callable[[Any], object], text: str | None = None) -> None:
        """Takes `text` if it has this change and no other. Failing that, has tomlkit make it."""
        intent: Any = self.value()
        change(reduce(getitem, keys, intent))
        if text is None or not _means(text, intent):
            document: Any = tomlkit.parse(self.text)
            change(reduce(getitem, keys, document))
            if not _means(text := document.as_string(), intent):
                place = ".".join(map(str, keys))
                raise InputError(f"nothing was changed: write `{place}` as a [table], and retry")
        self.text = text


def _inline(value: object) -> object:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update(value)
    return table


def _opens(header: str, keys: Keys) -> bool:
    """Whether this line opens the table at these keys, or one inside it."""
    with suppress(ValueError, LookupError, TypeError):
        table: Any = tomllib.loads(header)
        return reduce(getitem, keys, table) is not None
    return False


def _means(text: str, intent: dict[str, Any]) -> bool:
    with suppress(ValueError):
        said = tomllib.loads(text)
        # A table of servers goes with its last header.
        return all(said.get(key, {}) == intent.get(key, {}) for key in said | intent)
    return False
