"""The streamable HTTP transport, behind a bearer token and checks of Host and Origin."""

from __future__ import annotations

import json
import os
import re
import secrets
import socket
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import uvicorn
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.transport_security import (
    RequestBodyLimitMiddleware,
    TransportSecurityMiddleware,
    TransportSecuritySettings,
)
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from windowkeeper import InputError, StoreError
from windowkeeper_mcp.serve.stdio import LONGEST_LINE

TOKEN_VARIABLE = "WINDOWKEEPER_TOKEN"
TOKEN_FILE = "token"
LOOPBACK = ("localhost", "127.0.0.1", "::1")
SHUTDOWN_SECONDS = 5
ARGUMENTS = "windowkeeper.arguments"  # a key in the request's scope


def find_token(home: Path) -> tuple[str, str]:
    """The token and where it is kept. The first start makes one."""
    token, source = os.environ.get(TOKEN_VARIABLE, "").strip(), TOKEN_VARIABLE
    if not token:
        source = str(path := home / TOKEN_FILE)
        try:
            with suppress(FileExistsError):
                handle = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
                with os.fdopen(handle, "w") as file:
                    file.write(secrets.token_urlsafe(32) + "\n")
            token = path.read_text("utf-8-sig", "replace").strip()
        except OSError as error:
            raise StoreError(f"{path} cannot be used: {error.strerror}") from None
    if not re.fullmatch(r"[!-~]+", token):
        raise InputError(f"{source} holds no token; allowed: printable ASCII with no spaces")
    return token, source


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(f"cannot listen on {in_url(host)}:{port}: {error.strerror}") from None
    # Connections inherit this. Without it each reply waits 40 ms between its head and its body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve_http(
    server: Server[Any], listener: socket.socket, token: str, hosts: Sequence[str]
) -> None:
    server.middleware.append(_put_arguments_back)
    app = server.streamable_http_app(
        stateless_http=True,  # all state is in the ledger, so clients outlive a restart
        json_response=True,
        max_request_body_size=LONGEST_LINE,
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )
    gate = Gate(app, token, [*LOOPBACK, socket.gethostname(), *hosts])
    config = uvicorn.Config(
        gate, log_level="warning", ws="none", timeout_graceful_shutdown=SHUTDOWN_SECONDS
    )
    uvicorn.Server(config).run([listener])


def in_url(host: str) -> str:
    return f"[{host}]" if ":" in host else host


class Gate:
    """Stands before every path. The SDK's list of hosts is fixed, so its check is run from here."""

    def __init__(self, app: ASGIApp, token: str, hosts: Sequence[str]) -> None:
        self._app, self._token, self._hosts = app, token.encode(), hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        if refusal := await self._check_address(request) or self._check_token(request):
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

    async def _check_address(self, request: Request) -> Response | None:
        # The address that the request came to is no name that a web page could rebind.
        names = map(in_url, [*self._hosts, request.scope["server"][0]])
        hosts = [name + port for name in names for port in ("", ":*")]
        origins = [f"{scheme}://{host}" for host in hosts for scheme in ("http", "https")]
        settings = TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)
        if refusal := await TransportSecurityMiddleware(settings).validate_request(request):
            reason = f"{bytes(refusal.body).decode()}: the server's --allow-host adds a name"
            return PlainTextResponse(reason, refusal.status_code)
        return None

    def _check_token(self, request: Request) -> Response | None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and secrets.compare_digest(
            token.strip().encode(), self._token
        ):
            return None
        reason = "Send the server's token as `Authorization: Bearer TOKEN`"
        return PlainTextResponse(reason, 401, {"WWW-Authenticate": "Bearer"})


def _set_arguments_aside(scope: Scope, body: bytes) -> bytes:
    """The SDK's parser refuses lone surrogates and deep nesting, which real tool results have."""
    with suppress(ValueError, RecursionError):
        match message := json.loads(body):
            case {"method": "tools/call", "params": {"arguments": dict()} as params}:
                scope[ARGUMENTS] = params.pop("arguments")
                return json.dumps(message).encode()
    return body


async def _put_arguments_back(
    ctx: ServerRequestContext[Any, Any], call_next: CallNext
) -> HandlerResult:
    if ctx.request is not None and ARGUMENTS in ctx.request.scope:
        params = {**(ctx.params or {}), "arguments": ctx.request.scope[ARGUMENTS]}
        ctx = replace(ctx, params=params)
    return await call_next(ctx)
