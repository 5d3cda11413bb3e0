"""Sending a request on, with its window managed if it is a model call.

Whatever goes wrong on our side, the request is sent: as it came, and counted.
"""

from __future__ import annotations

import logging
import threading
from collections.abc import Awaitable, Callable
from contextlib import aclosing, closing
from typing import TYPE_CHECKING, Any, TypeVar, cast

import httpx2
from anyio import CapacityLimiter
from anyio.to_thread import run_sync

from windowkeeper.errors import StoreError, WindowKeeperError
from windowkeeper.formats.base import Format
from windowkeeper.ledger import unmanaged
from windowkeeper.ledger.store import Store
from windowkeeper.window.policy import Policy, SummarizeOldest
from windowkeeper.wire import too_long
from windowkeeper.wire.calls import Calls, Managed, Prepare
from windowkeeper.wire.encoding import decoded
from windowkeeper.wire.endpoints import format_of
from windowkeeper.wire.recall import Recall, is_recall
from windowkeeper.wire.senders import CONVERSATION_HEADER
from windowkeeper.wire.tally import Tally
from windowkeeper.wire.usage import Metered

if TYPE_CHECKING:
    from windowkeeper.keeper import WindowKeeper

WORKERS, SUMMARIZING_WORKERS = 4, 100

Outcome = TypeVar("Outcome")
log = logging.getLogger("windowkeeper.proxy")


class Relay:
    """`send` and `asend` are twins. Each takes a function that sends and reads no reply."""

    def __init__(
        self, keeper: WindowKeeper, store: Store, prepare: Prepare, policy: Policy
    ) -> None:
        self._home, self._calls = keeper.home, Calls(store, prepare, policy)
        self._recall = Recall(keeper, store)
        # Work that only computes is no faster in more threads, and they would starve each other
        # of the store's lock. A summariser spends its time waiting.
        waits = isinstance(policy, SummarizeOldest)
        self._workers = CapacityLimiter(SUMMARIZING_WORKERS if waits else WORKERS)
        self._store_failures = 0
        self._counting = threading.Lock()
        self.tally = Tally()

    def send(
        self, request: httpx2.Request, send: Callable[[httpx2.Request], httpx2.Response]
    ) -> httpx2.Response:
        if is_recall(request):
            request.read()
            return self._recall.answer(request)
        managed = None
        if format := format_of(request):
            request.read()
            managed = self._manage(request, format, self._store_failures)
        reply = send(_outward(managed.request if managed else request))
        if managed and reply.status_code in too_long.STATUSES:
            stream = cast(httpx2.SyncByteStream, reply.stream)
            with closing(stream):
                refusal = b"".join(stream)
            if again := self._again(managed, reply, refusal):
                managed, reply = again, send(_outward(again.request))
        return self._watched(managed, reply) if managed else reply

    async def asend(
        self, request: httpx2.Request, send: Callable[[httpx2.Request], Awaitable[httpx2.Response]]
    ) -> httpx2.Response:
        if is_recall(request):
            await request.aread()
            return await self._work(self._recall.answer, request)
        managed = None
        if format := format_of(request):
            await request.aread()
            managed = await self._work(self._manage, request, format, self._store_failures)
        reply = await send(_outward(managed.request if managed else request))
        if managed and reply.status_code in too_long.STATUSES:
            stream = cast(httpx2.AsyncByteStream, reply.stream)
            async with aclosing(stream):
                refusal = b"".join([chunk async for chunk in stream])
            if again := await self._work(self._again, managed, reply, refusal):
                managed, reply = again, await send(_outward(again.request))
        return self._watched(managed, reply) if managed else reply

    def unchanged(self, request: httpx2.Request, error: StoreError) -> httpx2.Request:
        """The request to send for one whose own store could not be opened. It is counted here."""
        if format_of(request):
            self._count_unmanaged(error)
        return _outward(request)

    async def _work(self, job: Callable[..., Outcome], *arguments: object) -> Outcome:
        return await run_sync(job, *arguments, limiter=self._workers)

    def _manage(self, request: httpx2.Request, format: Format, failures: int) -> Managed | None:
        """`failures` is the count of the store's when the request came."""
        if request.headers.pop("transfer-encoding", None):  # some servers refuse a body in chunks
            request.headers["content-length"] = str(len(request.content))
        try:
            if is_first_to_know := failures == self._store_failures:
                return self._calls.manage(request, format)
            raise StoreError("it failed while this request waited its turn")
        except Exception as error:
            self._store_failures += is_first_to_know and isinstance(error, StoreError)
            self._count_unmanaged(error)
            return None

    def _count_unmanaged(self, error: Exception) -> None:
        reason = _reason(error)
        log.info("forwarded unchanged (%s): %s", reason, error, exc_info=reason == "bug")
        unmanaged.count(self._home, reason)
        with self._counting:
            self.tally.unmanaged[reason] += 1

    def _again(self, refused: Managed, reply: httpx2.Response, refusal: bytes) -> Managed | None:
        """A shorter request, if this one was too long. Otherwise the reply can still be read."""
        reply.stream = httpx2.ByteStream(refusal)
        text = decoded(refusal, reply.headers.get("content-encoding")) or b""
        said, asked = text.decode(errors="replace"), refused.call.read.body.request
        if not (share := too_long.share_that_fits(reply.status_code, said, asked)):
            return None
        try:
            again = self._calls.cut_further(refused, share)
        except Exception as error:
            log.info("could not cut further: %s", error)
            return None
        return again if again.prepared.tokens < refused.prepared.tokens else None

    def _watched(self, managed: Managed, reply: httpx2.Response) -> httpx2.Response:
        reply.stream = Metered(reply.stream, self._calls.meter(managed, reply))
        with self._counting:
            self.tally.conversations.add(managed.conversation)
            self.tally.managed += 1
            self.tally.cuts += managed.is_cut
            self.tally.sent_tokens += managed.prepared.tokens
            self.tally.whole_tokens += managed.whole_tokens
        return reply


def _outward(request: httpx2.Request) -> httpx2.Request:
    """Less our own header. The caller's request keeps it, since an SDK may send that again."""
    if CONVERSATION_HEADER not in request.headers:
        return request
    headers = request.headers.copy()
    del headers[CONVERSATION_HEADER]
    same: dict[str, Any] = {"stream": request.stream, "extensions": request.extensions}
    return httpx2.Request(request.method, request.url, headers=headers, **same)


def _reason(error: Exception) -> str:
    if isinstance(error, StoreError):
        return "store-unusable"
    if "lives with the provider" in str(error):
        return "history-with-provider"
    is_refusal = isinstance(error, WindowKeeperError | ValueError | RecursionError)
    return "unknown-body" if is_refusal else "bug"
