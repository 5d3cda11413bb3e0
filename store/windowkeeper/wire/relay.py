"""Sending a model call on with its window managed. Whatever goes wrong here, it is sent."""

from __future__ import annotations

import hashlib
import json
import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any

import httpx2
from anyio.to_thread import run_sync

from windowkeeper.errors import WindowKeeperError
from windowkeeper.formats import FORMATS
from windowkeeper.ledger import unmanaged
from windowkeeper.wire.encoding import decoded
from windowkeeper.wire.endpoints import format_of
from windowkeeper.wire.senders import sender_of
from windowkeeper.wire.tally import Tally

if TYPE_CHECKING:
    from windowkeeper.keeper import WindowKeeper


class Relay:
    def __init__(self, keeper: WindowKeeper, options: Mapping[str, Any]) -> None:
        self._keeper, self._options = keeper, options
        self.tally = Tally()

    async def asend(
        self,
        request: httpx2.Request,
        send: Callable[[httpx2.Request], Awaitable[httpx2.Response]],
    ) -> httpx2.Response:
        if format := format_of(request.method, request.url.path):
            await request.aread()
            request = await run_sync(self._managed, request, format)
        return await send(request)

    def _managed(self, request: httpx2.Request, format: str) -> httpx2.Request:
        sender = sender_of(request)
        try:
            encoding = request.headers.get("content-encoding")
            body = json.loads(decoded(request.content, encoding) or b"")
            opening = ascii(body[FORMATS[format].messages_key][:2]).encode()
            name = sender.conversation or hashlib.sha256(sender.account + opening).hexdigest()[:12]
            prepared = self._keeper.prepare_request(name, body, format=format, **self._options)
        except (WindowKeeperError, ValueError, LookupError, TypeError) as error:
            logging.getLogger("windowkeeper").info("forwarded unchanged: %s", error)
            self.tally.unmanaged["unknown-body"] += 1
            unmanaged.count(self._keeper.home, "unknown-body")
            return request
        self.tally.managed += 1
        self.tally.conversations.add(name)
        if prepared.request == body:
            return request
        stale = (b"content-length", b"content-encoding", b"transfer-encoding")
        headers = [pair for pair in request.headers.raw if pair[0].lower() not in stale]
        content = json.dumps(prepared.request).encode()
        return httpx2.Request(
            "POST", request.url, headers=headers, content=content, extensions=request.extensions
        )
