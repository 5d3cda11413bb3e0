"""Reading a model call's body, with what earlier calls have brought."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace

from windowkeeper.formats.base import Format
from windowkeeper.ledger.cache import Cache
from windowkeeper.step.intake import MESSAGE_BYTES, Incoming, take_messages
from windowkeeper.step.request import Request
from windowkeeper.wire.bodies import Body, read_body

CACHED_BYTES = 256 * 2**20  # of requests; in memory they take about three times as much
LEAST_BYTES = CACHED_BYTES // 1000  # so that a request is compared with no more than 1,000


@dataclass(frozen=True)
class Read:
    scope: Hashable  # only requests with the same id, or none, and the same key are compared
    body: Body
    taken: list[Incoming]
    conversation: str | None  # until its own is found, that of the closest earlier request

    @property
    def is_one_to_one(self) -> bool:
        """Not so if the request has a bare text, or bare parts, in place of messages."""
        return len(self.body.messages) == len(self.taken)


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
        if not earlier:
            return Read(scope, body, take_messages(messages), None)
        known = body.known if earlier.is_one_to_one and len(messages) == len(body.messages) else 0
        new = take_messages(messages[known:] if known else messages, earlier.taken[known:])
        return Read(scope, body, earlier.taken[:known] + new, earlier.conversation)

    def remember(self, conversation: str, read: Read) -> None:
        size = max(LEAST_BYTES, len(read.body.content) + MESSAGE_BYTES * len(read.taken))
        self._latest.put(conversation, replace(read, conversation=conversation), size)
