"""The preamble: a request's system prompt and tools. It may change at any call."""

from __future__ import annotations

from dataclasses import dataclass

from windowkeeper.formats.base import Message


@dataclass(frozen=True, slots=True)
class Preamble:
    ids: tuple[int, ...] = ()  # of its texts, in the ledger
    digests: tuple[bytes, ...] = ()
    messages: tuple[Message, ...] = ()  # those of its texts that open the request's messages
    tokens: int = 0
