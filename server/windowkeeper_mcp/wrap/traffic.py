"""What the wrapper knows from the lines that have passed: open requests, and each side's name.

Lines are read in batches, or when an answer depends on them. Parsing each as it passes, with
cold caches, costs as much as relaying it.
"""

from __future__ import annotations

import json
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from windowkeeper_mcp.wrap.results import Json

BATCH = 64  # lines
REMEMBERED_TASKS = 1000


class Request(NamedTuple):
    method: str
    params: Json


class Traffic:
    def __init__(self) -> None:
        self.client_name = self.server_name = ""
        self._unread: deque[tuple[Callable[[Json], object], bytes]] = deque()
        self._reading = threading.Lock()
        self._open: dict[str | int, Request] = {}
        self._tasks: dict[str, Request] = {}  # calls whose results are fetched later

    def client_said(self, line: bytes) -> None:
        self._note(self._read_request, line)

    def server_said(self, line: bytes) -> None:
        self._note(self._read_reply, line)

    def answered_by(self, message: Json) -> Request | None:
        """Takes in a message from the server at once, and gives the request that it answers."""
        with self._reading:
            self._catch_up()
            return self._read_reply(message)

    def has_open_requests(self) -> bool:
        with self._reading:
            self._catch_up()
            return bool(self._open)

    def _note(self, read: Callable[[Json], object], line: bytes) -> None:
        self._unread.append((read, line))
        if len(self._unread) >= BATCH:
            with self._reading:
                self._catch_up()

    def _catch_up(self) -> None:
        while self._unread:
            read, line = self._unread.popleft()
            read(parse(line))

    def _read_request(self, message: Json) -> None:
        match message:
            case {
                "method": "notifications/cancelled",
                "params": {"requestId": str() | int() as key},
            }:
                self._open.pop(key, None)
            case {"method": str(method), "id": str() | int() as key}:
                params = given if isinstance(given := message.get("params"), dict) else {}
                task = str(params.get("taskId")) if method == "tasks/result" else ""
                self._open[key] = self._tasks.get(task) or Request(method, params)
                self.client_name = _name(params, "clientInfo") or self.client_name

    def _read_reply(self, message: Json) -> Request | None:
        if "method" in message or not isinstance(key := message.get("id"), str | int):
            return None
        request = self._open.pop(key, None)
        match message.get("result"):
            case {"task": {"taskId": str(task)}} if request and task:
                self._tasks[task] = request
                if len(self._tasks) > REMEMBERED_TASKS:
                    del self._tasks[next(iter(self._tasks))]
            case dict(result):
                self.server_name = _name(result, "serverInfo") or self.server_name
        return request


def _name(body: Json, key: str) -> str:
    """The older protocol gives it in the handshake, and the newer in every message's `_meta`."""
    meta = body.get("_meta")
    info = body.get(key) or (isinstance(meta, dict) and meta.get(f"io.modelcontextprotocol/{key}"))
    return str(info.get("name", "")) if isinstance(info, dict) else ""


def parse(line: bytes) -> Json:
    """The message on a line. Anything else counts as an empty one, and so passes."""
    with suppress(ValueError, RecursionError):
        if isinstance(message := json.loads(line.decode(errors="replace")), dict):
            return message
    return {}


def encode(message: Json) -> bytes:
    text = json.dumps(message, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    return text.encode(errors="backslashreplace") + b"\n"  # a lone surrogate as JSON's escape
