"""The proxy's ASGI application: each request goes through a relay to the upstream."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import aclosing, suppress
from functools import partial

import httpx2
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from windowkeeper import InputError

Headers = Iterable[tuple[bytes, bytes]]
# From a request's path with its query, and its headers, to the whole URL that it is sent to.
Route = Callable[[str, Mapping[str, str]], str | None]
Sending = Callable[[httpx2.Request], Awaitable[httpx2.Response]]
Relaying = Callable[[httpx2.Request, Sending], Awaitable[httpx2.Response]]

LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
CONNECT_SECONDS = 30  # a reply has no limit: the client knows how long it wants to wait
# These are about one connection, and so end here.
HOP_BY_HOP = {
    *(b"connection", b"keep-alive", b"proxy-authorization", b"proxy-connection"),
    *(b"te", b"trailer", b"transfer-encoding", b"upgrade", b"expect", b"host"),
}


def under(upstream: str) -> Route:
    """Only the path is the client's to choose, so no request leads to another host."""
    base, _, own_query = upstream.partition("?")
    if not re.fullmatch(r"https?://(?:[\w.-]+|\[[\w:.]+\])(?::\d{1,5})?(?:/[^#\s]*)?", base):
        raise InputError("the upstream must be a URL such as https://api.openai.com, with no key")

    def route(target: str, _: Mapping[str, str]) -> str:
        path, _mark, query = target.partition("?")
        query = "&".join(filter(None, [own_query, query]))
        url = f"{base.rstrip('/')}/{path.removeprefix('/')}"
        return f"{url}?{query}" if query else url

    return route


class Forwarder:
    def __init__(self, route: Route, relay: Relaying) -> None:
        self._route, self._relay = route, relay
        self._client = httpx2.AsyncClient(
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=20),
            mounts={f"all://{host}": None for host in LOOPBACK},  # never through HTTPS_PROXY
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        incoming = Request(scope, receive)
        if incoming.headers.get("upgrade", "").lower() == "websocket":
            # On this status clients post the whole history instead.
            await _error(426, "WebSockets are not served: use HTTP")(scope, receive, send)
            return
        target = b"?".join(filter(None, [scope["raw_path"], scope["query_string"]]))
        if not (url := self._route(target.decode("latin-1"), incoming.headers)):
            await _error(404, "no upstream has this path")(scope, receive, send)
            return
        with suppress(ClientDisconnect):
            request = httpx2.Request(
                scope["method"],
                url,
                headers=_end_to_end(scope["headers"]),
                content=await incoming.body(),
            )
            answering = asyncio.ensure_future(self._answer(request, scope, receive, send))
            leaving = asyncio.ensure_future(receive())
            leaving.add_done_callback(lambda _: answering.cancel())
            try:
                await asyncio.wait([answering])
            finally:
                leaving.cancel()
            if not answering.cancelled():
                answering.result()

    async def _answer(
        self, request: httpx2.Request, scope: Scope, receive: Receive, send: Send
    ) -> None:
        onward = partial(self._client.send, stream=True)
        try:
            reply = await self._relay(request, onward)
        except httpx2.TransportError as error:
            reason = f"{request.url.host} did not answer ({type(error).__name__})"
            await _error(502, reason)(scope, receive, send)
            return
        async with aclosing(reply):
            head = {"status": reply.status_code, "headers": _end_to_end(reply.headers.raw)}
            await send({"type": "http.response.start", **head})
            async for chunk in reply.aiter_raw():
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body"})


def _end_to_end(headers: Headers) -> list[tuple[bytes, bytes]]:
    return [
        (name, value)
        for name, value in headers
        if name.lower() not in HOP_BY_HOP and not name.lower().startswith(b"x-windowkeeper-token")
    ]


def _error(status: int, reason: str) -> JSONResponse:
    """In a shape that each provider's SDK shows to its user."""
    error = {"type": "windowkeeper_error", "code": status, "message": f"windowkeeper: {reason}"}
    return JSONResponse({"type": "error", "error": error}, status)
