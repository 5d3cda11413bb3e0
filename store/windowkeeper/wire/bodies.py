"""A request's JSON, read so that each message keeps its bytes.

A message that came in the last request is then only compared, and one that needs no edit is sent
as it came. So is every other field.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from windowkeeper.formats.base import Message

ENVELOPE = "request"  # Gemini's Code Assist has the request under this key
MOVING = 4  # callers move their cache marks among so many of the last messages

_SPACE = re.compile(r"[ \t\r\n]*")
_scan = json.JSONDecoder().raw_decode


@dataclass
class Body:
    request: dict[str, Any] = field(default_factory=dict)
    messages: list[Any] = field(default_factory=list)
    # Each message's bytes, with the space before it and the comma behind it.
    spellings: list[bytes] = field(default_factory=list)
    start: int = 0  # of the messages, in the body
    end: int = 0

    def may_open(self, content: bytes, start: int) -> bool:
        """A quick guess at whether the messages at `start` go on from these."""
        last = self.spellings[-MOVING:]
        place = start + self.end - self.start - sum(map(len, last))
        return bool(last) and content.startswith(last[0][:-1], place)

    def with_messages(self, content: bytes, messages: Sequence[Message | int]) -> bytes:
        """A number stands for the message at that index, as it came."""
        spellings = (
            self.spellings[message][:-1] if isinstance(message, int) else _spelled(message)
            for message in messages
        )
        return b"".join(
            [content[: self.start], b"[", b",".join(spellings), b"]", content[self.end :]]
        )


# Given where the messages start, an earlier body that may have had some of them.
Earlier = Callable[[int], Body | None]


def read_body(content: bytes, key: str, earlier: Earlier) -> Body:
    """`key` is the field that has the messages. Raises ValueError if it is not JSON."""
    return _Reader(content, key, earlier).read()


class _Reader:
    def __init__(self, content: bytes, key: str, earlier: Earlier) -> None:
        self._content, self._key, self._earlier = content, key, earlier
        self._text = content.decode("latin-1")  # so that a place in it is a place in the bytes
        self._place = len(b"\xef\xbb\xbf") if content.startswith(b"\xef\xbb\xbf") else 0
        self._body = Body()

    def read(self) -> Body:
        fields = self._object()
        if _SPACE.fullmatch(self._text, self._place) is None:
            raise ValueError("there is more behind the JSON")
        inner = fields.get(ENVELOPE)
        is_wrapped = self._key not in fields and isinstance(inner, Mapping)
        self._body.request = fields[ENVELOPE] if is_wrapped else fields
        return self._body

    def _object(self) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        self._take("{")
        while True:
            name = self._value()
            self._take(":")
            if name == self._key:
                fields[name] = self._messages()
            elif name == ENVELOPE and self._key == "contents" and self._next() == "{":
                fields[name] = self._object()
            else:
                fields[str(name)] = self._value()
            if self._take(",}") == "}":
                return fields

    def _messages(self) -> Any:
        body = self._body
        if body.end:
            raise ValueError(f"it has {self._key} twice")
        is_array, body.start = self._next() == "[", self._place
        given = self._array() if is_array else self._value()
        body.end = self._place
        return given

    def _array(self) -> list[Any]:
        content, body = self._content, self._body
        known = self._earlier(self._place) or Body()
        self._take("[")
        while True:
            first = last = len(body.messages)
            place = self._place
            for spelling in known.spellings[first:-1]:
                if not content.startswith(spelling, place):
                    break
                place, last = place + len(spelling), last + 1
            body.messages += known.messages[first:last]
            body.spellings += known.spellings[first:last]
            self._place = place
            body.messages.append(self._value())
            is_over = self._take(",]") == "]"
            body.spellings.append(content[place : self._place])
            if is_over:
                return body.messages

    def _value(self) -> Any:
        self._next()
        start = self._place
        value, self._place = _scan(self._text, start)
        spelling = self._content[start : self._place]
        return value if spelling.isascii() else json.loads(spelling.decode(errors="surrogatepass"))

    def _next(self) -> str:
        if space := _SPACE.match(self._text, self._place):
            self._place = space.end()
        return self._text[self._place : self._place + 1]

    def _take(self, allowed: str) -> str:
        if not (found := self._next()) or found not in allowed:
            raise ValueError(f"byte {self._place} is not one of {allowed}")
        self._place += 1
        return found


def _spelled(message: Message) -> bytes:
    return json.dumps(message, ensure_ascii=False, separators=(",", ":")).encode()
