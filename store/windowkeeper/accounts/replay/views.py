"""What a model reads in a message, in terms that are the same for every format."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from windowkeeper.formats.base import Format, Message, Part
from windowkeeper.tokens import MESSAGE_OVERHEAD, count_tokens

tokens = lru_cache(maxsize=20_000)(count_tokens)


@dataclass(frozen=True)
class View:
    message: Message
    parts: Sequence[Part]

    @classmethod
    def of(cls, format: Format, message: Message) -> View:
        return cls(message, format.read(message))

    def of_kind(self, *kinds: str) -> list[Part]:
        return [part for part in self.parts if part.kind in kinds]

    @cached_property
    def by_model(self) -> bool:
        role = self.message.get("role")
        return role in ("assistant", "model") or bool(self.of_kind("reply", "thinking", "call"))

    @cached_property
    def texts(self) -> list[str]:
        return [part.text for part in self.parts if part.kind != "call"]

    @cached_property
    def size(self) -> int:
        names = sum(tokens(call.name or "") for call in self.of_kind("call"))
        unseen = sum(p.unseen_tokens + sum(item.tokens for item in p.media) for p in self.parts)
        return MESSAGE_OVERHEAD + names + unseen + sum(tokens(part.text) for part in self.parts)

    @cached_property
    def readable(self) -> str:
        return "\n".join(map(readable, self.parts))

    @cached_property
    def statement(self) -> tuple[object, ...]:
        """What the model said and did. Its thinking is left out, as providers drop that too."""
        return tuple((p.text, p.name, p.call_id) for p in self.of_kind("reply", "call") if p.text)


def readable(part: Part) -> str:
    """The part's text, followed by its unescaped strings where it is JSON."""
    text = "\n".join(
        [part.text, *(strings_in(part.text) or [])] if "\\" in part.text else [part.text]
    )
    return f"{part.name}\n{text}" if part.kind == "call" else text


def strings_in(text: str) -> list[str] | None:
    """The scalar leaves of a JSON text, or None if it is not one."""
    try:
        return list(_leaves(json.loads(text)))
    except (ValueError, RecursionError):
        return None


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif value is not None:
        yield str(value)
