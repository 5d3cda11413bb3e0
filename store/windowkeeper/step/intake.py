"""What callers hand us, checked and made plain before anything is stored."""

from __future__ import annotations

import hashlib
import json
import math
import re
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, is_dataclass
from datetime import datetime
from enum import Enum
from typing import Any

from pydantic_core import to_jsonable_python

from windowkeeper.errors import InputError
from windowkeeper.formats import Claim, cache_marks, claim_of, format_named, settle_format
from windowkeeper.formats.base import Format, Message, Part
from windowkeeper.formats.foreign import ADVICE, refuse_foreign
from windowkeeper.ledger import bodies
from windowkeeper.ledger.cache import Cache, Room
from windowkeeper.window.pieces import Entry

LONGEST_ID = 1000
LONGEST_TEXT = 50 * 2**20  # characters
LONGEST_NUMBER = 14_000  # bits; Python spells out no more than 4,300 digits
MOST_MESSAGES = 100_000
CACHED_BYTES = 256 * 2**20  # of recent histories
MESSAGE_BYTES = 1000  # what a message's objects take beside its text
DEEPEST = 200
ENVELOPE = 6  # the levels that a format puts around a tool's own JSON
WHOLE_REPLY = {"role", "content", "model", "usage"}  # Anthropic's; only the first two go back
_RECENT = Room(CACHED_BYTES)


@dataclass(frozen=True, slots=True)
class Incoming:
    message: Message  # fit to send
    original: Message  # with any lone surrogates
    given: object  # a copy of what the caller gave, to know it by when it comes again
    digest: bytes
    claim: Claim
    marks: int
    size: int  # about the bytes that it takes in memory

    @property
    def body(self) -> bodies.Body:
        return bodies.encode(self.original)

    def read(self, format: Format, index: int) -> list[Part]:
        try:
            return format.read(self.message)
        except InputError as error:
            raise InputError(f"messages[{index}], read as {format.name}: {error}") from None


class Recent:
    """The whole histories that callers last sent, so that what comes again is only compared."""

    def __init__(self) -> None:
        self._histories: Cache[str, list[Incoming]] = Cache(_RECENT)

    def take(self, conversation: str, messages: Sequence[object]) -> list[Incoming]:
        taken = take_messages(messages, self._histories.get(conversation) or ())
        self._histories.put(conversation, taken, sum([one.size for one in taken]))
        return taken

    def forget(self, conversations: list[str]) -> list[str]:
        for conversation in conversations:
            self._histories.forget(conversation)
        return conversations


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


def take_messages(messages: Sequence[object], known: Sequence[Incoming] = ()) -> list[Incoming]:
    """`known` is an earlier state of the same history."""
    if not isinstance(messages, list | tuple):
        raise InputError(f"messages must be an array of messages, but it is {messages!r:.60}")
    check_total(len(messages))
    taken: list[Incoming] = []
    places: dict[bytes, int] = {}
    place, end = 0, len(known)
    for given in messages:
        if place < end and known[place].given == given:
            taken.append(known[place])
        else:
            taken.append(one := _take(given, f"messages[{len(taken)}]"))
            if place < end and known[place].digest != one.digest:  # the history may have shifted
                places = places or {other.digest: index for index, other in enumerate(known)}
                place = places.get(one.digest, place)
        place += 1
    return taken


def _take(given: object, where: str) -> Incoming:
    message = take_object(given, where)
    if not isinstance(given, Mapping) and message.keys() >= WHOLE_REPLY:
        message = {key: message[key] for key in ("role", "content")}
    try:
        refuse_foreign(message)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    canonical = _canonical(message)
    may_have_surrogates = "\\ud" in canonical
    return Incoming(
        bodies.sendable(bodies.encode(message), message) if may_have_surrogates else message,
        message,
        message if message == given else _snapshot(given),
        hashlib.sha256(canonical.encode()).digest()[:16],
        claim_of(message),
        sum(1 for _ in cache_marks.marks(message)),
        len(canonical) + MESSAGE_BYTES,
    )


def _snapshot(given: object) -> object:
    """An SDK's object may be changed in place. One that cannot be copied is never known again."""
    try:
        return deepcopy(given)
    except (TypeError, RecursionError):
        return object()


def read_batch(taken: Sequence[Incoming], format_name: str | None) -> tuple[Format, list[Entry]]:
    """The messages as storing them would read them, with the same refusals."""
    format = format_named(settle_format(format_name, [one.claim for one in taken]))
    return format, [Entry(one.message, one.read(format, n), 0) for n, one in enumerate(taken)]


def check_total(messages: int) -> None:
    if messages > MOST_MESSAGES:
        raise InputError(
            f"that makes {messages:,} messages, and a conversation takes {MOST_MESSAGES:,}"
        )


def take_object(given: object, where: str, is_sdks: bool = False) -> dict[str, Any]:
    try:
        value = plain(given, is_sdks=is_sdks)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    if not isinstance(value, dict):
        raise InputError(f"{where} must be an object, but it is {value!r:.60}")
    return value


def plain(value: Any, depth: int = 0, is_sdks: bool = False) -> Any:
    """A copy made of JSON's types and bytes. The SDKs' objects become what the SDKs would send.

    With `is_sdks`, the value is part of such an object, and may be all that pydantic can write.
    """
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
            if is_sdks:
                return plain(_as_json(value), depth)
            raise InputError("the keys of an object must be strings")
        return {key: plain(item, depth + 1, is_sdks) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, depth + 1, is_sdks) for item in value]
    if isinstance(value, int) and value.bit_length() > LONGEST_NUMBER:
        raise InputError("a number has too many digits for JSON")
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if hasattr(value, "model_dump"):
        return plain(_sent_fields(value), depth, is_sdks=True)
    if is_sdks or isinstance(value, datetime):
        return plain(_as_json(value), depth)
    if is_dataclass(value):
        raise InputError(f"a {type(value).__name__} is no provider's object: {ADVICE}")
    raise InputError(f"{value!r:.60} is not JSON")


def _as_json(value: Any) -> Any:
    try:
        return to_jsonable_python(value, inf_nan_mode="null")
    except ValueError:
        raise InputError(f"{value!r:.60} is not JSON") from None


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


def _canonical(message: Message) -> str:
    """Equal for messages that differ only in cache marks, or in the block that carries one."""
    bare = cache_marks.unmarked(message)
    blocks = bare["content"] if isinstance(bare.get("content"), list) else []
    for holder in [*(block for block in blocks if isinstance(block, dict)), bare]:
        match holder.get("content"):
            case [{"type": "text" | "input_text", "text": str(text), **rest}] if not rest:
                holder["content"] = text
    return json.dumps(bare, sort_keys=True, default=repr)
