"""The streamable HTTP transport, behind a bearer token and checks of Host and Origin."""

from __future__ import annotations

import json
import logging
import socket
from contextlib import suppress
from dataclasses import replace
from typing import Any

import uvicorn
from mcp.server.context import CallNext, HandlerResult
from mcp.server.lowlevel import Server
from mcp.server.transport_security import RequestBodyLimitMiddleware, TransportSecuritySettings
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from windowkeeper import StoreError
from windowkeeper_mcp.guard import Guard, RefusedError, bearer
from windowkeeper_mcp.serve.callers import Callers, Context
from windowkeeper_mcp.serve.stdio import LONGEST_LINE

SHUTDOWN_SECONDS = 5
ARGUMENTS = "windowkeeper.arguments"  # a key in the request's scope


def callers_by_token(guard: Guard, context: Context) -> Callers:
    """The token is checked again: it may have been revoked while the body came in."""
    token = _token_of(context.request)
    is_tenant = guard.check_token(token) is not None
    return Callers(guard.keeper_for(token), reads_sessions=not is_tenant)


def serve_http(server: Server[Any], listener: socket.socket, guard: Guard) -> None:
    server.middleware.append(_put_arguments_back)
    app = server.streamable_http_app(
        stateless_http=True,  # all state is in the ledger, so clients outlive a restart
        json_response=True,
        max_request_body_size=LONGEST_LINE,
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )
    config = uvicorn.Config(
        Gate(app, guard), log_level="warning", ws="none", timeout_graceful_shutdown=SHUTDOWN_SECONDS
    )
    uvicorn.Server(config).run([listener])


class Gate:
    """Stands before every path."""

    def __init__(self, app: ASGIApp, guard: Guard) -> None:
        self._app, self._guard = app, guard

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if refusal := self._refusal(Request(scope, receive)):
            return await refusal(scope, receive, send)
        return await RequestBodyLimitMiddleware(self._admit, LONGEST_LINE)(scope, receive, send)

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            body = _set_arguments_aside(scope, await Request(scope, receive).body())
        except ClientDisconnect:
            return
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await self._app(scope, replay, send)

    def _refusal(self, request: Request) -> PlainTextResponse | None:
        host, origin = request.headers.get("host"), request.headers.get("origin")
        try:
            self._guard.check_address(host, origin, request.scope["server"][0])
            self._guard.check_token(_token_of(request))
        except RefusedError as error:
            challenge = {"WWW-Authenticate": "Bearer"} if error.status == 401 else None
            return PlainTextResponse(str(error), error.status, challenge)
        except StoreError as error:  # the caller is not known yet, so only the log says more
            logging.getLogger("windowkeeper").error("%s", error)
            return PlainTextResponse("The token cannot be checked: see the server's log", 503)
        return None


def _token_of(request: Request | None) -> str:
    return bearer(request.headers.get("authorization") if request else None)


def _set_arguments_aside(scope: Scope, body: bytes) -> bytes:
    """The SDK's parser refuses lone surrogates and deep nesting, which real tool results have."""
    with suppress(ValueError, RecursionError):
        match message := json.loads(body):
            case {"method": "tools/call", "params": {"arguments": dict()} as params}:
                scope[ARGUMENTS] = params.pop("arguments")
                return json.dumps(message).encode()
    return body


async def _put_arguments_back(ctx: Context, call_next: CallNext) -> HandlerResult:
    if ctx.request is not None and ARGUMENTS in ctx.request.scope:
        params = {**(ctx.params or {}), "arguments": ctx.request.scope[ARGUMENTS]}
        ctx = replace(ctx, params=params)
    return await call_next(ctx)
