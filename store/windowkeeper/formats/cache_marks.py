"""Prompt-cache marks, which callers move at every step and Anthropic allows few of."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from windowkeeper.formats.base import Block, Message

LIMITED = "cache_control"
KEYS = (LIMITED, "prompt_cache_breakpoint")  # OpenAI takes any number of its own
MOST = 4
# Marks on the system prompt and the tools count towards the limit, and we cannot see those.
SAFE = 2

_NESTED = ("content", "output")


def marks(holder: Message) -> Iterator[Any]:
    """The limited marks of a message or block, in the order that the provider meets them."""
    for key in _NESTED:
        if isinstance(blocks := holder.get(key), list):
            for block in blocks:
                if isinstance(block, dict):
                    yield from marks(block)
    if holder.get(LIMITED):
        yield holder[LIMITED]


def latest(blocks: list[Block]) -> Block:
    """The last mark of each kind on these blocks, for the block that replaces them."""
    return {key: block[key] for block in blocks for key in KEYS if block.get(key)}


def unmarked(holder: Message) -> Message:
    """A copy without marks of any kind."""
    return _without(holder, lambda key, _: key in KEYS)


def keep_newest(messages: list[Message], seen_at_once: int) -> list[Message]:
    """Keeps the newest marks, less any short-lived one that precedes a one-hour mark."""
    found = [(i, mark) for i, message in enumerate(messages) for mark in marks(message)]
    hourly = [n for n, (_, m) in enumerate(found) if isinstance(m, dict) and m.get("ttl") == "1h"]
    ordered = [*hourly, *range(max(hourly, default=-1) + 1, len(found))]
    kept = set(ordered[-max(SAFE, min(MOST, seen_at_once)) :])
    if len(kept) == len(found):
        return messages
    verdicts = (n not in kept for n in range(len(found)))
    marked = {i for i, _ in found}

    def goes(key: str, mark: Any) -> bool:
        return key == LIMITED and bool(mark) and next(verdicts)

    return [_without(m, goes) if i in marked else m for i, m in enumerate(messages)]


def _without(holder: Message, goes: Callable[[str, Any], bool]) -> Message:
    """A copy less some keys. `goes` meets the marks in the order of `marks`."""
    copy = dict(holder)
    for key in _NESTED:
        if isinstance(blocks := copy.get(key), list):
            copy[key] = [_without(b, goes) if isinstance(b, dict) else b for b in blocks]
    return {key: value for key, value in copy.items() if not goes(key, value)}
