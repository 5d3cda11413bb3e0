"""Prompt-cache marks, which callers move at every step and providers allow few of."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from windowkeeper.formats.base import Message

KEYS = ("cache_control", "prompt_cache_breakpoint")
MOST = 4
# Marks on the system prompt and the tools count towards the limit, and we cannot see those.
SAFE = 2

_NESTED = ("content", "output")


def marks(holder: Message) -> Iterator[Any]:
    """The marks of a message or block, in the order that the provider meets them."""
    for key in _NESTED:
        if isinstance(blocks := holder.get(key), list):
            for block in blocks:
                if isinstance(block, dict):
                    yield from marks(block)
    yield from (holder[key] for key in KEYS if holder.get(key))


def unmarked(holder: Message, keep: Callable[[], bool] = lambda: False) -> Message:
    """A copy without its marks. `keep` is asked once for each, in order."""
    copy = dict(holder)
    for key in _NESTED:
        if isinstance(blocks := copy.get(key), list):
            copy[key] = [unmarked(b, keep) if isinstance(b, dict) else b for b in blocks]
    for key in KEYS:
        if key in copy and not (copy[key] and keep()):
            del copy[key]
    return copy


def keep_newest(messages: list[Message], allowed: int) -> list[Message]:
    """Keeps the newest marks, less any short-lived one that precedes a one-hour mark."""
    found = [(i, mark) for i, message in enumerate(messages) for mark in marks(message)]
    hourly = [n for n, (_, m) in enumerate(found) if isinstance(m, dict) and m.get("ttl") == "1h"]
    ordered = [n for n in range(len(found)) if n in hourly or n > max(hourly, default=-1)]
    kept = set(ordered[-allowed:])
    if len(kept) == len(found):
        return messages
    verdicts = (n in kept for n in range(len(found)))
    marked = {i for i, _ in found}
    return [unmarked(m, verdicts.__next__) if i in marked else m for i, m in enumerate(messages)]
