"""HTTP clients for the providers' Python SDKs, which manage each model call in this process."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import aclosing, closing
from functools import partial
from typing import Any

import httpx2

from windowkeeper.step.intake import checked_id
from windowkeeper.wire.relay import Relay
from windowkeeper.wire.senders import CONVERSATION_HEADER

# As the SDKs' own clients have them.
DEFAULTS: dict[str, Any] = {
    "follow_redirects": True,
    "limits": httpx2.Limits(max_connections=1000, max_keepalive_connections=100),
}


class Client(httpx2.Client):
    def __init__(self, relay: Relay, conversation: str | None, settings: Mapping[str, Any]) -> None:
        super().__init__(**DEFAULTS | dict(settings))
        self._relay = relay
        self.headers.update(_naming(conversation))

    def send(
        self, request: httpx2.Request, *, stream: bool = False, **sending: Any
    ) -> httpx2.Response:
        reply = self._relay.send(request, partial(super().send, stream=True, **sending))
        if not stream:
            with closing(reply):
                reply.read()
        return reply


class AsyncClient(httpx2.AsyncClient):
    def __init__(self, relay: Relay, conversation: str | None, settings: Mapping[str, Any]) -> None:
        super().__init__(**DEFAULTS | dict(settings))
        self._relay = relay
        self.headers.update(_naming(conversation))

    async def send(
        self, request: httpx2.Request, *, stream: bool = False, **sending: Any
    ) -> httpx2.Response:
        reply = await self._relay.asend(request, partial(super().send, stream=True, **sending))
        if not stream:
            async with aclosing(reply):
                await reply.aread()
        return reply


def _naming(conversation: str | None) -> dict[bytes, bytes]:
    if conversation is None:
        return {}
    return {CONVERSATION_HEADER.encode(): checked_id(conversation).encode()}
