"""Editing JSON with comments as text, so that all but the edited value stays as it was."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

Keys = Sequence[str | int]

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*[\s\S]*?\*/")
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*[\]}}])")
_BETWEEN = re.compile(r"[\s,:]*")
_SPACE = re.compile(r"\s*")
_read = json.JSONDecoder().raw_decode


class _Item(NamedTuple):
    start: int  # of its key, if it has one
    value: int
    end: int


class JsonDocument:
    def __init__(self, text: str) -> None:
        self.text = text if _blanked(_COMMENT, text).strip() else text + "\n" * bool(text) + "{}\n"
        indent = re.search(r'^[ \t]+(?=")', text, re.MULTILINE)
        self._indent = indent[0] if indent else "  "

    def value(self) -> Any:
        return json.loads(self._strict())

    def set(self, keys: Keys, value: object) -> None:
        """Replaces a value, or adds it at the end of its object, which must exist."""
        parent, items = self._find(keys[:-1])
        if item := items.get(keys[-1]):
            self._splice(item.value, item.end, json.dumps(value, ensure_ascii=False))
            return
        member = json.dumps({keys[-1]: value}, ensure_ascii=False)[1:-1]
        inside = self.text[parent.value + 1 : parent.end - 1]
        lead, close = " ", ""
        if "\n" in inside or not items:
            margin = _SPACE.findall(self.text[: parent.start].rpartition("\n")[2])[0]
            lead, close = f"\n{margin}{self._indent}", "" if "\n" in inside else f"\n{margin}"
            if isinstance(value, dict):
                lines = json.dumps({keys[-1]: value}, ensure_ascii=False, indent=self._indent)
                member = lines[1:-2].strip().replace("\n", f"\n{margin}")
        last = max((item.end for item in items.values()), default=None)
        has_comma = last is not None and self._comma_after(last) is not None
        end = parent.value + 1 + len(inside.rstrip())
        self._splice(end, end, lead + member + "," * has_comma + close)
        if last is not None and not has_comma:
            self._splice(last, last, ",")

    def prepend(self, keys: Keys, value: str) -> None:
        """Puts a value at the start of an array."""
        array, items = self._find(keys)
        start, item = array.value + 1, json.dumps(value, ensure_ascii=False)
        lead = _SPACE.findall(self.text[start : array.end])[0]
        self._splice(start, start, f"{lead}{item},{' ' * (not lead)}" if items else item)

    def delete(self, keys: Keys) -> None:
        parent, items = self._find(keys[:-1])
        item = items[keys[-1]]
        earlier = [other.end for other in items.values() if other.end <= item.start]
        comma = self._comma_after(item.end)
        if comma is None and earlier:
            comma = self._comma_after(max(earlier))
        if comma is not None:  # blanked first, so that the positions hold
            self._splice(comma, comma + 1, "\0")
        before, after = self.text[: item.start], self.text[item.end :].removeprefix("\0")
        space = before[len(before.rstrip()) :]
        if space and ("\n" not in space or after.startswith("\n")):
            before = before.rstrip()
        else:  # a line break here may be what ends a comment
            after = after.lstrip(" ")
        if len(before) == parent.value + 1 and after.lstrip().startswith(("]", "}")):
            after = after.lstrip()
        self.text = (before + after).replace("\0", "")

    def _splice(self, start: int, end: int, text: str) -> None:
        self.text = self.text[:start] + text + self.text[end:]

    def _strict(self) -> str:
        return _blanked(_LAST_COMMA, _blanked(_COMMENT, self.text))

    def _comma_after(self, position: int) -> int | None:
        plain = _blanked(_COMMENT, self.text)
        position = _skip(_SPACE, plain, position)
        return position if plain[position] == "," else None

    def _find(self, keys: Keys) -> tuple[_Item, dict[str | int, _Item]]:
        """The object or array at these keys, and what it holds."""
        text = self._strict()
        start = _skip(_SPACE, text, 0)
        found = _Item(start, start, len(text.rstrip()))
        for key in keys:
            found = _items(text, found.value)[key]
        return found, _items(text, found.value)


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    """Spaces in place of the matches outside strings, so that errors name the true place."""
    return pattern.sub(lambda match: match[1] or re.sub(r"[^\n]", " ", match[0]), text)


def _skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    return match.end() if (match := pattern.match(text, position)) else position


def _items(text: str, opening: int) -> dict[str | int, _Item]:
    items: dict[str | int, _Item] = {}
    end = opening + 1
    while text[start := _skip(_BETWEEN, text, end)] not in "]}":
        key, value = len(items), start
        if text[opening] == "{":
            key, end = _read(text, start)
            value = _skip(_BETWEEN, text, end)
        end = _read(text, value)[1]
        items[key] = _Item(start, value, end)
    return items
