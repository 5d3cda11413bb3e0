"""The texts of a preamble, and storing those that are new."""

from __future__ import annotations

import hashlib
import inspect
import json
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any

from windowkeeper.errors import InputError
from windowkeeper.formats import cache_marks
from windowkeeper.formats.base import Block, Format
from windowkeeper.ledger import bodies, layouts, preambles
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import Connection
from windowkeeper.step.batch import Batch
from windowkeeper.step.intake import Incoming
from windowkeeper.tokens import MESSAGE_OVERHEAD, count_tokens
from windowkeeper.window.preamble import Preamble
from windowkeeper.window.window import Window


@dataclass(frozen=True)
class SystemMessage:
    incoming: Incoming
    format: Format
    is_message: bool = True

    @property
    def digest(self) -> bytes:
        return self.incoming.digest

    @property
    def body(self) -> bodies.Body:
        return self.incoming.body

    @property
    def tokens(self) -> int:
        parts = self.format.read(self.incoming.message)
        return MESSAGE_OVERHEAD + sum(count_tokens(p.text) + p.unseen_tokens for p in parts)


@dataclass(frozen=True)
class RequestField:
    """The system prompt or the tools. It goes back as the caller's own object."""

    text: str
    format: Format
    is_message: bool = False

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(self.text.encode()).digest()[:16]

    @property
    def body(self) -> bodies.Body:
        return bodies.Body(self.text, has_bytes=False)

    @property
    def tokens(self) -> int:
        tools = _deferring_tools(self.text)
        shown = _as_text(self.format.shown_tools(tools)) if tools else self.text
        return MESSAGE_OVERHEAD + count_tokens(shown)


def next_preamble(db: Connection, row: Row, window: Window, batch: Batch) -> tuple[Preamble, int]:
    """The preamble from now on, and how many of the batch's messages belong to it."""
    old = window.preamble
    if not (batch.request or (old.messages and batch.at == 0)):
        return old, 0
    texts = system_messages(batch.messages, window.format)
    opening = len(texts)
    if batch.request:
        texts += batch.request.fields
        if tuple(text.digest for text in texts) == old.digests:
            return old, opening
    fields = () if batch.request else old.ids[len(old.messages) if texts else 0 :]
    ids = [preambles.save(db, row.id, text) for text in texts]
    return preambles.load(db, [*ids, *fields]), opening


def request_fields(request: Mapping[str, Any], format: Format) -> list[preambles.Text]:
    values = format.preamble_fields(request)
    return [RequestField(bodies.valid_text(_as_text(value)), format) for value in values if value]


def system_messages(taken: Sequence[Incoming], format: Format) -> list[preambles.Text]:
    """The system and developer messages that open a history."""
    texts: list[preambles.Text] = []
    for index, one in enumerate(taken):
        if {part.kind for part in one.read(format, index)} != {"system"}:
            break
        texts.append(SystemMessage(one, format))
    return texts


def deferred_tokens(db: Connection, row: Row, preamble: Preamble, names: Collection[str]) -> int:
    """What these tools' definitions take once they are loaded. The preamble's count lacks them."""
    texts = (text for id_, _, _, text in layouts.preamble_texts(db, row) if id_ in preamble.ids)
    tools = (tool for text in texts for tool in _deferring_tools(text) if tool.get("defer_loading"))
    return sum(count_tokens(_as_text(tool)) for tool in tools if tool.get("name") in names)


def _deferring_tools(text: str) -> list[Block]:
    """The tools, if this text is a list of them that defers any."""
    with suppress(ValueError):
        if '"defer_loading": true' in text and isinstance(tools := json.loads(text), list):
            return [tool for tool in tools if isinstance(tool, dict)]
    return []


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list | tuple):
        value = [cache_marks.unmarked(v) if isinstance(v, dict) else v for v in value]
    try:
        return json.dumps(value, ensure_ascii=False, default=_described)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"the request's system prompt or tools are not JSON: {error}") from None


def _described(value: Any) -> Any:
    """About what an SDK sends for an object. Some take a Python function as a tool."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "model_json_schema"):
        is_class = isinstance(value, type)
        return value.model_json_schema() if is_class else value.model_dump(exclude_none=True)
    if inspect.isroutine(value):
        return [value.__name__, str(inspect.signature(value)), inspect.getdoc(value)]
    return value.to_dict() if hasattr(value, "to_dict") else type(value).__name__
