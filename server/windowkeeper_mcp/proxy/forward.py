"""The proxy's ASGI application: each request goes through a relay to the upstream."""

from __future__ import annotations

import asyncio
import logging
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, cast

import httpx2
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from windowkeeper import InputError
from windowkeeper_mcp.guard import RefusedError
from windowkeeper_mcp.listening import LOOPBACK, in_url

Headers = Sequence[tuple[bytes, bytes]]
# From a request's path with its query, and its headers, to the whole URL that it is sent to.
Route = Callable[[str, Mapping[str, str]], str | None]
Sending = Callable[[httpx2.Request], Awaitable[httpx2.Response]]
Relaying = Callable[[httpx2.Request, Sending], Awaitable[httpx2.Response]]

log = logging.getLogger("windowkeeper.proxy")

CONNECT_SECONDS = 30  # a reply has no limit: the client knows how long it wants to wait
# These are about one connection, and so end here. So do those that `Connection` lists.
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


class Admitted(NamedTuple):
    relay: Relaying
    token_header: str  # which the upstream must not see


class Forwarder:
    def __init__(self, route: Route, admit: Callable[[Request], Admitted]) -> None:
        self._route, self._admit = route, admit
        client = httpx2.AsyncClient(
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=20),
            mounts={f"all://{in_url(host)}": None for host in LOOPBACK},  # not by HTTPS_PROXY
        )
        self._send = partial(client.send, stream=True)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        incoming, has_come = Request(scope, receive), asyncio.Event()
        answering = asyncio.ensure_future(self._answer(incoming, has_come, send))

        async def stop_when_client_leaves() -> None:
            await has_come.wait()
            while (await receive())["type"] != "http.disconnect":
                pass
            answering.cancel()

        watching = asyncio.ensure_future(stop_when_client_leaves())
        try:
            await answering
        except (asyncio.CancelledError, ClientDisconnect):
            pass
        except httpx2.TransportError as error:  # an unfinished reply breaks the client's line too
            log.info("the upstream broke off its reply (%s)", type(error).__name__)
        except Exception:
            log.exception("a request failed")
        finally:
            watching.cancel()

    async def _answer(self, incoming: Request, has_come: asyncio.Event, send: Send) -> None:
        try:
            admitted = self._admit(incoming)
            onward = self._onward(incoming, has_come, admitted.token_header)
            reply = await admitted.relay(onward, self._send)
        except RefusedError as error:
            reply = _error(error.status, str(error))
        except httpx2.InvalidURL:
            reply = _error(400, "the path makes no URL")
        except httpx2.TransportError as error:
            reply = _error(502, f"{onward.url.host} did not answer ({type(error).__name__})")
        try:
            head = {"status": reply.status_code, "headers": _end_to_end(reply.headers.raw)}
            await send({"type": "http.response.start", **head})
            async for chunk in cast(httpx2.AsyncByteStream, reply.stream):
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
        finally:
            await asyncio.shield(reply.aclose())
        await send({"type": "http.response.body"})

    def _onward(self, incoming: Request, has_come: asyncio.Event, secret: str) -> httpx2.Request:
        headers, scope = incoming.headers, incoming.scope
        if headers.get("upgrade", "").lower() == "websocket":
            # On this status, clients post the whole history instead.
            raise RefusedError(426, "WebSockets are not served: use HTTP")
        if ".." in re.split(
            r"[/\\]", scope["path"]
        ):  # it would lead out of the upstream's own path
            raise RefusedError(400, 'a path may have no ".." step')
        target = b"?".join(filter(None, [scope["raw_path"], scope["query_string"]]))
        if not (url := self._route(target.decode("latin-1"), headers)):
            raise RefusedError(404, "no upstream has this path")

        async def body() -> AsyncIterator[bytes]:
            async for chunk in incoming.stream():
                yield chunk
            has_come.set()

        if not (has_body := "content-length" in headers or "transfer-encoding" in headers):
            has_come.set()
        passing = _end_to_end(scope["headers"], secret.encode())
        content = body() if has_body else None
        return httpx2.Request(incoming.method, url, headers=passing, content=content)


def _end_to_end(headers: Headers, secret: bytes = b"") -> list[tuple[bytes, bytes]]:
    listed = b",".join(value for name, value in headers if name.lower() == b"connection")
    ending = HOP_BY_HOP | {secret} | {name.strip() for name in listed.lower().split(b",")}
    return [(name, value) for name, value in headers if name.lower() not in ending]


def _error(status: int, reason: str) -> httpx2.Response:
    """In a shape that each provider's SDK shows to its user."""
    error = {"type": "windowkeeper_error", "code": status, "message": f"windowkeeper: {reason}"}
    return httpx2.Response(status, json={"type": "error", "error": error})
