"""Reading a model call's body, with what earlier calls have brought."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace

from windowkeeper.formats.base import Format
from windowkeeper.ledger import preambles
from windowkeeper.ledger.cache import Cache, Room
from windowkeeper.step.intake import MESSAGE_BYTES, Incoming, take_messages
from windowkeeper.step.preamble import request_fields
from windowkeeper.step.request import Request
from windowkeeper.wire.bodies import Body, read_body
from windowkeeper.wire.senders import Sender

CACHED_BYTES = 256 * 2**20  # of requests; in memory they take about three times as much
LEAST_BYTES = CACHED_BYTES // 1000  # so that a request is compared with no more than 1,000
_REQUESTS = Room(CACHED_BYTES)


@dataclass(frozen=True)
class Read:
    scope: Hashable  # only requests with the same sender and format are compared
    body: Body
    taken: list[Incoming]
    fields: list[preambles.Text]  # the system prompt and the tools
    conversation: str | None  # until its own is found, that of the closest earlier request

    @property
    def is_one_to_one(self) -> bool:
        """Not so if the request has a bare text, or bare parts, in place of messages."""
        return len(self.body.messages) == len(self.taken)


class Reader:
    def __init__(self) -> None:
        self._latest: Cache[str, Read] = Cache(_REQUESTS)

    def read(self, content: bytes, format: Format, sender: Sender) -> Read:
        scope = sender, format.name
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
            return Read(
                scope, body, take_messages(messages), request_fields(body.request, format), None
            )
        known = body.known if earlier.is_one_to_one and len(messages) == len(body.messages) else 0
        new = take_messages(messages[known:] if known else messages, earlier.taken[known:])
        old_fields, new_fields = map(format.preamble_fields, (earlier.body.request, body.request))
        fields = (
            earlier.fields if old_fields == new_fields else request_fields(body.request, format)
        )
        return Read(scope, body, earlier.taken[:known] + new, fields, earlier.conversation)

    def remember(self, conversation: str, read: Read) -> None:
        size = max(LEAST_BYTES, len(read.body.content) + MESSAGE_BYTES * len(read.taken))
        self._latest.put(conversation, replace(read, conversation=conversation), size)
