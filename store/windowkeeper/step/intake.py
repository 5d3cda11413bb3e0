"""What callers hand us, checked and made plain before anything is stored."""

from __future__ import annotations

import hashlib
import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

from windowkeeper.errors import InputError
from windowkeeper.formats import cache_marks, format_named, settle_format
from windowkeeper.formats.base import Format, Message
from windowkeeper.hosts import host_named
from windowkeeper.ledger import bodies
from windowkeeper.window.pieces import Entry

LONGEST_ID = 1000
LONGEST_TEXT = 50 * 2**20  # characters
LONGEST_NUMBER = 14_000  # bits; Python spells out no more than 4,300 digits
MOST_MESSAGES = 100_000
DEEPEST = 200
ENVELOPE = 6  # the levels that a format puts around a tool's own JSON
WHOLE_REPLY = {"role", "content", "model", "usage"}  # Anthropic's; only the first two go back


@dataclass(frozen=True, slots=True)
class Incoming:
    message: Message  # fit to send
    body: bodies.Body
    digest: bytes

    def entry(self, format: Format, host: str | None, index: int, created_at: float) -> Entry:
        try:
            return Entry(
                self.message, host_named(host).marked(format.read(self.message)), created_at
            )
        except InputError as error:
            raise InputError(f"messages[{index}], read as {format.name}: {error}") from None


def checked_id(name: object) -> str:
    if (
        not isinstance(name, str)
        or not 0 < len(name) <= LONGEST_ID
        or bodies.valid_text(name) != name
    ):
        raise InputError(
            f"conversation is {name!r:.60}; allowed: text of 1 to {LONGEST_ID} characters"
        )
    if ".." in re.split(r"[/\\]", name):
        raise InputError(f'conversation is {name!r:.60}; an id is not a path, and has no ".." step')
    return name


def take_messages(messages: Sequence[object]) -> list[Incoming]:
    if not isinstance(messages, list | tuple):
        raise InputError(f"messages must be an array of messages, but it is {messages!r:.60}")
    check_total(len(messages))
    taken = []
    for index, given in enumerate(messages):
        message = take_object(given, f"messages[{index}]")
        if not isinstance(given, Mapping) and message.keys() >= WHOLE_REPLY:
            message = {key: message[key] for key in ("role", "content")}
        body = bodies.encode(message)
        taken.append(Incoming(bodies.sendable(body, message), body, _digest(message)))
    return taken


def read_batch(taken: Sequence[Incoming], format_name: str | None) -> tuple[Format, list[Entry]]:
    """The messages as storing them would read them, with the same refusals."""
    format = format_named(settle_format(format_name, (one.message for one in taken)))
    return format, [one.entry(format, None, index, 0) for index, one in enumerate(taken)]


def check_total(messages: int) -> None:
    if messages > MOST_MESSAGES:
        raise InputError(
            f"that makes {messages:,} messages, and a conversation takes {MOST_MESSAGES:,}"
        )


def take_object(given: object, where: str) -> dict[str, Any]:
    try:
        value = plain(given)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    if not isinstance(value, dict):
        raise InputError(f"{where} must be an object, but it is {value!r:.60}")
    return value


def plain(value: Any, depth: int = 0) -> Any:
    """A copy made of JSON's types and bytes. The SDKs' objects become what the SDKs would send."""
    if isinstance(value, Enum):
        return plain(value.value, depth)
    if isinstance(value, str | bytes):
        if len(value) > LONGEST_TEXT:
            raise InputError(f"a text has {len(value):,} characters; the limit is {LONGEST_TEXT:,}")
        return value
    if depth > DEEPEST + ENVELOPE:
        raise InputError(f"it is nested more than {DEEPEST} deep")
    if isinstance(value, dict | Mapping):
        if not all(isinstance(key, str) for key in value):
            raise InputError("the keys of an object must be strings")
        return {key: plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, depth + 1) for item in value]
    if isinstance(value, int) and value.bit_length() > LONGEST_NUMBER:
        raise InputError("a number has too many digits for JSON")
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if hasattr(value, "model_dump"):
        return plain(_sent_fields(value), depth)
    raise InputError(f"{value!r:.60} is not JSON")


def copied(value: Any) -> Any:
    """Callers edit what they are given, and the window in memory must not change with it."""
    if type(value) is dict:
        return {k: v if type(v) is str else copied(v) for k, v in value.items()}
    return list(map(copied, value)) if type(value) is list else value


def _sent_fields(model: Any) -> dict[str, Any]:
    """The fields that have a value, less those that an SDK adds for its own use."""
    private = getattr(model, "__api_exclude__", ())
    fields = type(model).model_fields
    return {
        (fields[name].alias if name in fields else None) or name: value
        for name, value in model
        if name not in private
        and (value is not None or (name == "content" and name in model.model_fields_set))
    }


def _digest(message: Message) -> bytes:
    """Equal for messages that differ only in cache marks, or in the block that carries one."""
    bare = cache_marks.unmarked(message)
    blocks = bare["content"] if isinstance(bare.get("content"), list) else []
    for holder in [*(block for block in blocks if isinstance(block, dict)), bare]:
        match holder.get("content"):
            case [{"type": "text" | "input_text", "text": str(text), **rest}] if not rest:
                holder["content"] = text
    canonical = json.dumps(bare, sort_keys=True, default=repr)
    return hashlib.sha256(canonical.encode()).digest()[:16]
