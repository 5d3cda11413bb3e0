"""The stdio transport.

The SDK's own parses with a library that refuses lone surrogates and deep nesting, both of which
real tool results have, and it hops threads three times for every message.
"""

from __future__ import annotations

import asyncio
import json
import os
import sys
import threading
from contextlib import suppress
from typing import Any, BinaryIO

import anyio
import mcp_types as types
from anyio.abc import ObjectReceiveStream
from mcp.server.lowlevel import Server
from mcp.shared.message import SessionMessage


async def serve_stdio(server: Server[Any]) -> None:
    wire = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a stray print must not tear a message
    to_server, requests = anyio.create_memory_object_stream[SessionMessage | Exception](
        float("inf")
    )
    replies, to_client = anyio.create_memory_object_stream[SessionMessage](float("inf"))
    reading = (asyncio.get_running_loop(), to_server, replies)
    threading.Thread(target=_read, args=reading, daemon=True).start()
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(_write, to_client, wire)
        async with replies:
            await server.run(requests, replies, server.create_initialization_options())


def _read(loop: asyncio.AbstractEventLoop, to_server: Any, replies: Any) -> None:
    # A stream of its own: Python cannot exit while a thread holds the lock on sys.stdin.
    with suppress(RuntimeError), os.fdopen(os.dup(sys.stdin.fileno()), "rb") as wire:
        for line in wire:
            if line.strip():
                message, is_refusal = _parse(line)
                stream = replies if is_refusal else to_server
                loop.call_soon_threadsafe(stream.send_nowait, SessionMessage(message))
        loop.call_soon_threadsafe(to_server.close)


def _parse(line: bytes) -> tuple[types.JSONRPCMessage, bool]:
    """The message on a line, or else the error to answer it with."""
    code, request_id = types.PARSE_ERROR, None
    try:
        decoded = json.loads(line)
        code = types.INVALID_REQUEST
        if isinstance(decoded, dict) and type(decoded.get("id")) in (int, str):
            request_id = json.loads(json.dumps(decoded["id"], ensure_ascii=False).encode())
        return types.jsonrpc_message_adapter.validate_python(decoded, by_name=False), False
    except (ValueError, RecursionError) as error:
        reason = (
            "it is nested too deeply" if isinstance(error, RecursionError) else ascii(str(error))
        )
        refusal = types.ErrorData(code=code, message=f"not a JSON-RPC message: {reason:.200}")
        return types.JSONRPCError(jsonrpc="2.0", id=request_id, error=refusal), True


async def _write(messages: ObjectReceiveStream[SessionMessage], wire: BinaryIO) -> None:
    async with messages:
        async for outgoing in messages:
            with suppress(BrokenPipeError):  # the client has gone, and stdin will say so
                text = outgoing.message.model_dump_json(by_alias=True, exclude_unset=True)
                wire.write(text.encode() + b"\n")
                wire.flush()
