"""A server on streamable HTTP, reached through the SDK's client transport."""

from __future__ import annotations

import asyncio
import math
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import anyio
import anyio.to_thread
import httpx2
import mcp_types as types
from anyio.abc import ObjectSendStream
from mcp.client.streamable_http import streamable_http_client
from mcp.shared import inbound
from mcp.shared.exceptions import SessionNotFoundError
from mcp.shared.message import ClientMessageMetadata, SessionMessage

from windowkeeper_mcp.wrap.child import LAST_REPLIES
from windowkeeper_mcp.wrap.results import Json
from windowkeeper_mcp.wrap.traffic import encode, parse
from windowkeeper_mcp.wrap.wrapper import Wrapper, warn

TIMEOUT = httpx2.Timeout(30, read=None)  # how long a call may take is for the client to say
REOPENING = "windowkeeper-reopening"  # the id of an `initialize` that the client did not send
INITIALIZED = {"jsonrpc": "2.0", "method": "notifications/initialized"}


async def relay(url: str, headers: Mapping[str, str], wrapper: Wrapper) -> None:
    """Runs until the client's input ends."""
    hooks = {"response": [_report_refusal]}
    async with httpx2.AsyncClient(headers=headers, timeout=TIMEOUT, event_hooks=hooks) as http:
        remote = Remote(wrapper)
        threading.Thread(target=remote.read_client, daemon=True).start()
        while await remote.run_session(url, http):
            warn("the server has forgotten the session, so a new one is opened")
    wrapper.finish()


async def _report_refusal(response: httpx2.Response) -> None:
    """The error that the SDK hands the client does not say this much."""
    if response.status_code in (401, 403):
        warn(f"the server answered {response.status_code} {response.reason_phrase}: see --header")


def _typed(message: Json) -> types.JSONRPCMessage:
    return types.jsonrpc_message_adapter.validate_python(message, by_name=False)


class Remote:
    def __init__(self, wrapper: Wrapper) -> None:
        self._wrapper, self._loop = wrapper, asyncio.get_running_loop()
        self._inbox, self._from_client = anyio.create_memory_object_stream[Json](math.inf)
        self._version: str | None = None  # what `initialize` settled on
        self._opening: Json | None = None
        self._schemas: dict[str, Any] = {}  # of the tools' input, which may ask for headers
        self._open: dict[str, Json] = {}  # the requests that this session has yet to answer
        self._refused: list[Json] = []  # requests that came to a session that was gone

    def read_client(self) -> None:
        with suppress(RuntimeError):  # the loop has ended
            for line in filter(bytes.strip, self._wrapper.from_client()):
                message = parse(line)
                try:  # what the SDK cannot encode would end its transport, with every open call
                    _typed(message).model_dump_json()
                except ValueError:
                    self._refuse(message)
                else:
                    self._loop.call_soon_threadsafe(self._inbox.send_nowait, message)
            self._loop.call_soon_threadsafe(self._inbox.close)

    def _refuse(self, message: Json) -> None:
        reason = "not sent: it is no JSON-RPC message, has a lone surrogate or is nested too deeply"
        warn(f"a line from the client was {reason}")
        if "method" in message and "id" in message:
            error = {"code": types.INVALID_REQUEST, "message": f"the request was {reason}"}
            self._wrapper.from_server(
                encode({"jsonrpc": "2.0", "id": message["id"], "error": error})
            )

    async def run_session(self, url: str, http: httpx2.AsyncClient) -> bool:
        """Says whether the session was lost, and another is needed."""
        transport = streamable_http_client(
            url, http_client=http, max_sse_event_size=None, keep_open_on_network_error=True
        )
        async with transport as (replies, server), anyio.create_task_group() as tasks:
            again, self._refused = self._refused, []
            opened = anyio.Event()
            tasks.start_soon(self._pass_requests, server, again, opened, tasks.cancel_scope)
            async for item in replies:
                if isinstance(item, SessionMessage):
                    await self._pass_reply(item, again, opened)
                if self._refused and not self._open:
                    break
            tasks.cancel_scope.cancel()
        if self._refused:  # a request may have come in just as the session was given up
            self._refused += self._open.values()
            self._open.clear()
        return bool(self._refused)

    async def _pass_requests(
        self, server: Any, again: list[Json], opened: anyio.Event, session: anyio.CancelScope
    ) -> None:
        if again and self._opening:
            await self._send(server, {**self._opening, "id": REOPENING})
            await opened.wait()
            for message in (INITIALIZED, *again):
                await self._send(server, message)
        async for message in self._from_client:
            await self._send(server, message)
            if message.get("method") == "initialize":
                self._opening = message
                await opened.wait()  # what follows needs the session's id
        with anyio.move_on_after(LAST_REPLIES):
            while self._wrapper.traffic.has_open_requests():
                await anyio.sleep(0.05)
        session.cancel()

    async def _send(self, server: ObjectSendStream[SessionMessage], message: Json) -> None:
        if message.get("method") == "notifications/cancelled":
            self._open.pop(str((message.get("params") or {}).get("requestId")), None)
        elif "method" in message and "id" in message:
            self._open[str(message["id"])] = message
        await server.send(
            SessionMessage(_typed(message), ClientMessageMetadata(headers=self._stamp(message)))
        )

    async def _pass_reply(
        self, item: SessionMessage, again: list[Json], opened: anyio.Event
    ) -> None:
        message = item.message.model_dump(by_alias=True, mode="json", exclude_unset=True)
        key = None if "method" in message else message.get("id")
        request, result = self._open.pop(str(key), {}), message.get("result", {})
        is_lost = getattr(item.metadata, "error_type", None) is SessionNotFoundError
        if is_lost and request and request not in again and key != REOPENING:
            self._refused.append(request)
            return
        if request.get("method") == "initialize":
            self._version = result.get("protocolVersion")
            opened.set()
        elif request.get("method") == "tools/list":
            with suppress(KeyError, TypeError):
                self._schemas |= {tool["name"]: tool["inputSchema"] for tool in result["tools"]}
        if key != REOPENING:
            await anyio.to_thread.run_sync(self._wrapper.from_server, encode(message))

    def _stamp(self, message: Json) -> dict[str, str]:
        """The headers that HTTP wants beside a message, and that a client on stdio has not sent."""
        method, params = message.get("method", ""), message.get("params") or {}
        match params.get("_meta"):
            case {types.PROTOCOL_VERSION_META_KEY: str(version)}:
                headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: version}
            case _ if self._version and method != "initialize":
                return {inbound.MCP_PROTOCOL_VERSION_HEADER: self._version}
            case _:
                return {}
        headers[inbound.MCP_METHOD_HEADER] = method
        if isinstance(name := params.get(inbound.NAME_BEARING_METHODS.get(method)), str):
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
            if method == "tools/call":
                mirrored = inbound.x_mcp_header_map(self._schemas.get(name))
                headers |= inbound.mcp_param_headers(mirrored, params.get("arguments") or {})
        return headers
