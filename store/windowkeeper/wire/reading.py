"""Reading a model call's body, with what earlier calls have brought."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

from windowkeeper.formats.base import Format
from windowkeeper.ledger.cache import Cache
from windowkeeper.step.intake import Incoming, take_messages
from windowkeeper.step.request import Request
from windowkeeper.wire.bodies import Body, read_body

CACHED_BYTES = 256 * 2**20  # of requests; in memory they take about three times as much


@dataclass(frozen=True)
class Read:
    scope: Hashable  # only requests with the same id, or none, and the same key are compared
    body: Body
    taken: list[Incoming]


class Reader:
    def __init__(self) -> None:
        self._latest: Cache[str, Read] = Cache(CACHED_BYTES)

    def read(self, content: bytes, format: Format, scope: Hashable) -> Read:
        earlier: Read | None = None

        def closest(start: int) -> Body | None:
            nonlocal earlier
            kin = [read for read in reversed(self._latest.values()) if read.scope == scope]
            likely = (read for read in kin if read.body.may_open(content, start))
            earlier = max(likely, key=lambda read: len(read.taken), default=next(iter(kin), None))
            return earlier.body if earlier else None

        body = read_body(content, format.messages_key, closest)
        messages = Request(body.request, format.name).messages
        return Read(scope, body, take_messages(messages, earlier.taken if earlier else ()))

    def remember(self, conversation: str, read: Read, size: int) -> None:
        self._latest.put(conversation, read, size)
