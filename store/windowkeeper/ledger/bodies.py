"""A message as the ledger stores it: JSON that loses nothing, not even a lone surrogate."""

from __future__ import annotations

import base64
import json
import re
import zlib
from typing import Any, NamedTuple

from windowkeeper.formats.base import Message
from windowkeeper.ledger.database import damaged

_BYTES = "$bytes"  # Gemini's Python SDK holds signatures and images as bytes
_SURROGATE = re.compile("[\ud800-\udfff]")


class Body(NamedTuple):
    json: str
    has_bytes: bool


def encode(message: Message) -> Body:
    has_bytes = False

    def tagged(value: bytes) -> dict[str, str]:
        nonlocal has_bytes
        has_bytes = True
        return {_BYTES: base64.b64encode(value).decode()}

    text = json.dumps(message, ensure_ascii=False, separators=(",", ":"), default=tagged)
    # Python's escape for a lone surrogate is also JSON's.
    return Body(
        text if text.isascii() else text.encode(errors="backslashreplace").decode(), has_bytes
    )


def decode(body: Body) -> Message:
    message: Message = json.loads(body.json, object_hook=_untagged if body.has_bytes else None)
    return message


def sendable(body: Body, message: Message | None = None) -> Message:
    """The message with U+FFFD for each lone surrogate, which no provider takes."""
    message = decode(body) if message is None else message
    scrubbed: Message = _scrubbed(decode(body)) if "\\ud" in body.json else message
    return scrubbed


def checksum(text: str) -> int:
    """Stored beside a text, since SQLite does not notice damage inside a value."""
    return zlib.crc32(text.encode())


def verified(text: str, crc: int | None, what: str) -> str:
    if crc is not None and checksum(text) != crc:
        raise damaged(what)
    return text


def valid_text(text: str) -> str:
    return _SURROGATE.sub("\ufffd", text)


def _scrubbed(value: Any) -> Any:
    if isinstance(value, dict):
        return {valid_text(key): _scrubbed(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_scrubbed, value))
    return valid_text(value) if isinstance(value, str) else value


def _untagged(holder: dict[str, Any]) -> Any:
    return base64.b64decode(holder[_BYTES]) if holder.keys() == {_BYTES} else holder
