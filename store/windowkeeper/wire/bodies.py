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
    content: bytes = b""
    request: dict[str, Any] = field(default_factory=dict)
    start: int = 0  # of the messages, in the content
    end: int = 0
    messages: list[Any] = field(default_factory=list)
    # Counted from `start`: where each message begins, behind a bracket or a comma; then the end.
    bounds: list[int] = field(default_factory=lambda: [1])
    known: int = 0  # so many of the first messages are an earlier body's own objects

    def spelling(self, first: int, stop: int) -> memoryview:
        """Of these messages, each with the comma or the bracket behind it."""
        return memoryview(self.content)[self.start :][self.bounds[first] : self.bounds[stop]]

    def may_open(self, content: bytes, start: int) -> bool:
        """A quick guess at whether the messages at `start` go on from these."""
        if not self.messages:
            return False
        index = max(0, len(self.messages) - MOVING)
        return content.startswith(self.spelling(index, index + 1)[:-1], start + self.bounds[index])

    def with_messages(self, messages: Sequence[Message | int]) -> bytes:
        """A number stands for the message at that index, as it came."""
        runs: list[range | Message] = []
        for message in messages:
            if not isinstance(message, int):
                runs.append(message)
            elif runs and isinstance(runs[-1], range) and runs[-1].stop == message:
                runs[-1] = range(runs[-1].start, message + 1)
            else:
                runs.append(range(message, message + 1))
        parts: list[bytes | memoryview] = [self.content[: self.start], b"["]
        for run in runs:
            if isinstance(run, range):
                parts += [self.spelling(run.start, run.stop)[:-1], b","]
            else:
                parts += [_spelled(run), b","]
        return b"".join([*parts[:-1], b"]", self.content[self.end :]])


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
        self._body = Body(content)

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
        body, earlier = self._body, self._earlier(self._place) or Body()
        self._take("[")
        body.known = max(0, len(earlier.messages) - MOVING)
        if not self._skips(earlier.spelling(0, body.known)):
            body.known = 0
        body.messages, body.bounds = (
            earlier.messages[: body.known],
            earlier.bounds[: body.known + 1],
        )
        while True:
            index = len(body.messages)
            has_comma = index + 1 < len(earlier.messages)
            if has_comma and self._skips(earlier.spelling(index, index + 1)):
                body.messages.append(earlier.messages[index])
            else:
                body.messages.append(self._value())
                self._take(",]")
            body.bounds.append(self._place - body.start)
            if self._text[self._place - 1] == "]":
                return body.messages

    def _skips(self, spelling: memoryview) -> bool:
        if is_next := self._content.startswith(spelling, self._place):
            self._place += len(spelling)
        return is_next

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
