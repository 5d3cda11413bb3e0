"""The stdio transport.

The SDK's own parses with a library that refuses lone surrogates and deep nesting, both of which
real tool results have, and it hops threads three times for every message.
"""

from __future__ import annotations

import asyncio
import gc
import json
import os
import re
import sys
import threading
from contextlib import suppress
from typing import Any, BinaryIO

import anyio
import mcp_types as types
from anyio.abc import ObjectReceiveStream
from mcp.server.lowlevel import Server
from mcp.shared.message import SessionMessage
from pydantic import ValidationError

from windowkeeper_mcp.replies import to_json

LONGEST_LINE = 256 * 2**20  # bytes
BUFFER = 2**16
GRACE = 10  # seconds that calls have to finish once the input has ended

# The id of a request that cannot be parsed: it stands before `params`, or after.
_ID = rb'"id"\s*:\s*(-?\d{1,30}|"(?:[^"\\]|\\.)*")\s*'
_FIELD = rb'\s*"(?:jsonrpc|method)"\s*:\s*"[^"]*"\s*'
_ID_FIRST = re.compile(rb"\s*\{(?:%s,)*\s*%s[,}]" % (_FIELD, _ID))
_ID_LAST = re.compile(rb"%s(?:,%s)*\}\s*$" % (_ID, _FIELD))


class _Unanswered:
    """The requests that await a reply. The SDK abandons them as soon as its input ends."""

    def __init__(self) -> None:
        self._ids: set[str] = set()
        self._changed = threading.Condition()

    def note(self, message: types.JSONRPCMessage) -> None:
        with self._changed:
            match message:
                case types.JSONRPCRequest() if message.method != "subscriptions/listen":
                    self._ids.add(str(message.id))
                case types.JSONRPCResponse() | types.JSONRPCError():
                    self._ids.discard(str(message.id))
                case types.JSONRPCNotification(
                    method="notifications/cancelled", params={"requestId": cancelled}
                ):
                    self._ids.discard(str(cancelled))
            self._changed.notify()

    def wait(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._ids, GRACE)


async def serve_stdio(server: Server[Any]) -> None:
    gc.freeze()  # else every full collection walks all that the SDK has imported
    wire = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a stray print must not tear a message
    to_server, requests = anyio.create_memory_object_stream[SessionMessage | Exception](
        float("inf")
    )
    replies, to_client = anyio.create_memory_object_stream[SessionMessage](float("inf"))
    unanswered = _Unanswered()
    reading = (asyncio.get_running_loop(), to_server, replies, unanswered)
    threading.Thread(target=_read, args=reading, daemon=True).start()
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(_write, to_client, wire, unanswered)
        async with replies:
            await server.run(requests, replies, server.create_initialization_options())


def _read(
    loop: asyncio.AbstractEventLoop, to_server: Any, replies: Any, unanswered: _Unanswered
) -> None:
    # A stream of its own: Python cannot exit while a thread holds the lock on sys.stdin.
    with suppress(RuntimeError), os.fdopen(os.dup(sys.stdin.fileno()), "rb", BUFFER) as wire:
        try:
            while incoming := _next_message(wire):
                message, is_refusal = incoming
                unanswered.note(message)
                stream = replies if is_refusal else to_server
                loop.call_soon_threadsafe(stream.send_nowait, SessionMessage(message))
            unanswered.wait()
        finally:
            loop.call_soon_threadsafe(to_server.close)


def _next_message(wire: BinaryIO) -> tuple[types.JSONRPCMessage, bool] | None:
    """The next line's message, or else the error to answer it with. None at the end."""
    while (line := wire.readline(LONGEST_LINE)).isspace():
        continue
    if len(line) < LONGEST_LINE or line.endswith(b"\n"):
        return _parse(line) if line else None
    ending = b""
    while not ending.endswith(b"\n") and (more := wire.readline(BUFFER)):
        ending = ending[-BUFFER:] + more
    reason = f"it is longer than {LONGEST_LINE // 2**20} MiB; send fewer messages in a call"
    return _refusal(types.INVALID_REQUEST, reason, line, ending), True


def _parse(line: bytes) -> tuple[types.JSONRPCMessage, bool]:
    code = types.PARSE_ERROR
    try:
        decoded = json.loads(line)
        code = types.INVALID_REQUEST
        message = types.jsonrpc_message_adapter.validate_python(decoded, by_name=False)
        if isinstance(message, types.JSONRPCNotification) and "id" in decoded:
            raise ValueError("its id must be a string or a whole number")
    except RecursionError:
        return _refusal(code, "it is nested too deeply", line, line), True
    except ValidationError:
        return _refusal(code, "it is not a JSON-RPC message", line, line), True
    except ValueError as error:
        return _refusal(code, str(error), line, line), True
    return message, False


def _refusal(code: int, reason: str, opening: bytes, ending: bytes) -> types.JSONRPCError:
    """A client waits for ever unless the error has its request's id, so look for that."""
    request_id = None
    if found := _ID_FIRST.match(opening[:1000]) or _ID_LAST.search(ending[-1000:]):
        with suppress(ValueError):
            request_id = json.loads(found[1])
    error = types.ErrorData(code=code, message=f"the request was not read: {reason:.200}")
    return types.JSONRPCError(jsonrpc="2.0", id=request_id, error=error)


async def _write(
    messages: ObjectReceiveStream[SessionMessage], wire: BinaryIO, unanswered: _Unanswered
) -> None:
    async with messages:
        async for outgoing in messages:
            with suppress(BrokenPipeError):  # the client has gone, and stdin will say so
                wire.writelines([_encoded(outgoing.message), b"\n"])
                wire.flush()
            unanswered.note(outgoing.message)
            del outgoing  # it may be large, and the next may be long in coming


def _encoded(message: types.JSONRPCMessage) -> bytes:
    try:
        return message.__pydantic_serializer__.to_json(message, by_alias=True, exclude_unset=True)
    except ValueError:  # it quotes a lone surrogate from the request
        return to_json(message.model_dump(by_alias=True, exclude_unset=True)).encode()
