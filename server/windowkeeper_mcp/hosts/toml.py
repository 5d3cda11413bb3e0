"""The edits of `jsonc`, for TOML."""

from __future__ import annotations

import tomllib
from functools import reduce
from operator import getitem
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from windowkeeper_mcp.hosts.jsonc import Keys


class TomlDocument:
    def __init__(self, text: str) -> None:
        self._document = tomlkit.parse(text)

    @property
    def text(self) -> str:
        return self._document.as_string()

    def value(self) -> Any:
        return tomllib.loads(self.text)

    def set(self, keys: Keys, value: object) -> None:
        parent = self._find(keys[:-1])
        # An inline table cannot hold a section, and a server's `env` reads best beside its command.
        if isinstance(value, dict) and (isinstance(parent, InlineTable) or len(keys) > 2):
            table = tomlkit.inline_table()
            table.update(value)
            value = table
        parent[keys[-1]] = value

    def prepend(self, keys: Keys, value: str) -> None:
        self._find(keys).insert(0, value)

    def delete(self, keys: Keys) -> None:
        del self._find(keys[:-1])[keys[-1]]

    def _find(self, keys: Keys) -> Any:
        root: Any = self._document
        return reduce(getitem, keys, root)
