"""What the proxy does to each line. All but tool listings and bulky results pass byte for byte."""

from __future__ import annotations

import json
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from queue import Queue
from typing import TYPE_CHECKING, NamedTuple

from windowkeeper_mcp.wrap import results
from windowkeeper_mcp.wrap.results import Json, Size

if TYPE_CHECKING:
    from windowkeeper_mcp.wrap.storing import Shelf

Request = tuple[str, Json]  # its method and parameters

INVALID_PARAMS = -32602
REMEMBERED_TASKS = 1000


class Options(NamedTuple):
    name: str | None
    limit: Size
    exempt: Sequence[str]
    only: Sequence[str]
    secrets: set[str]


class Proxy:
    """Stands between this process's stdio and a server. Each direction has its own thread."""

    def __init__(self, options: Options) -> None:
        self.waiting: dict[str | int, Request] = {}
        self.writing = threading.Lock()
        self._options, self._name = options, options.name
        self._small = min(options.limit)  # in bytes: a token has at least one
        self._tasks: dict[str, Request] = {}  # calls whose results are fetched later
        self._fields: dict[str, list[str]] = {}  # of the output schemas that the client was shown
        self._apps: set[str] = set()  # tools whose results feed a user interface
        self._shelf: Shelf | None = None
        self._bulky: Queue[tuple[Json, bytes, Json]] = Queue()
        self._wire = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
        threading.Thread(target=self._cut_results, daemon=True).start()

    def from_client(self) -> Iterator[bytes]:
        """The lines to send to the server."""
        # A stream of its own: Python cannot exit while a thread holds the lock on sys.stdin.
        with os.fdopen(os.dup(sys.stdin.fileno()), "rb") as wire:
            yield from filter(self._note_request, wire)

    def from_server(self, line: bytes) -> None:
        message = _parse(line)
        key, result = message.get("id"), message.get("result")
        is_reply = "method" not in message and isinstance(key, (str, int))
        request = self.waiting.pop(message["id"], None) if is_reply else None
        if request and isinstance(result, dict):
            method, params = request
            try:
                if method != "tools/call":
                    self._name = self._name or _server_name(result)
                    if method == "tools/list" and self._revise_listing(result):
                        line = _encode(message)
                elif "task" in result:
                    self._note_task(result["task"]["taskId"], request)
                elif len(line) > self._small and self._may_be_bulky(params["name"], result):
                    self._bulky.put((message, line, params))
                    return
            except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
                pass  # a reply of the wrong shape is for the client to judge
        self._send(line)

    def finish(self) -> None:
        """Waits for the results that are still being cut."""
        self._bulky.join()

    def _note_request(self, line: bytes) -> bool:
        """Says whether the line should go on to the server."""
        message = _parse(line)
        key, method, params = message.get("id"), message.get("method"), message.get("params")
        params = params if isinstance(params, dict) else {}
        if method == "notifications/cancelled":
            with suppress(TypeError):
                self.waiting.pop(params.get("requestId", ""), None)
        elif isinstance(method, str) and isinstance(key, (str, int)):
            if method == "tools/call" and not self._is_shown(name := str(params.get("name"))):
                error = {"code": INVALID_PARAMS, "message": f"Tool {name} is hidden by --only"}
                self._send(_encode({"jsonrpc": "2.0", "id": key, "error": error}))
                return False
            call = self._tasks.get(str(params.get("taskId"))) if method == "tasks/result" else None
            self.waiting[key] = call or (method, params)
        return True

    def _revise_listing(self, listing: Json) -> bool:
        """Hides tools, and the output schemas that a cut result would break. Says if it did."""
        shown = [tool for tool in listing["tools"] if self._is_shown(tool["name"])]
        changed, listing["tools"] = len(shown) < len(listing["tools"]), shown
        for tool in shown:
            name, schema = tool["name"], tool.get("outputSchema")
            self._fields.pop(name, None)
            match tool.get("_meta"):
                case {"ui": {"resourceUri": _}} | {"ui/resourceUri": _}:
                    self._apps.add(name)
            if results.survives_cutting(schema):
                self._fields[name] = list(schema["properties"])
            elif schema is not None and not self._is_exempt(name):
                del tool["outputSchema"]
                changed = True
        return changed

    def _note_task(self, task: str, call: Request) -> None:
        self._tasks[task] = call
        if len(self._tasks) > REMEMBERED_TASKS:
            del self._tasks[next(iter(self._tasks))]

    def _may_be_bulky(self, tool: str, result: Json) -> bool:
        size = max(len(json.dumps(view)) for view in results.views(result))
        return size > self._small and not self._is_exempt(tool)

    def _cut_results(self) -> None:
        while True:
            self._send(self._cut(*self._bulky.get()))
            self._bulky.task_done()

    def _cut(self, message: Json, line: bytes, call: Json) -> bytes:
        tool, arguments = call["name"], call.get("arguments") or {}
        try:
            from windowkeeper_mcp.wrap.storing import Shelf

            self._shelf = self._shelf or Shelf(self._options.limit, self._options.secrets)
            result, fields = message["result"], self._fields.get(tool)
            if self._shelf.cut(self._name or "server", tool, arguments, result, fields):
                return _encode(message)
        except Exception as error:  # whatever went wrong, the client must get its result
            warn(f"a result of {tool!a} was not stored, and passes whole: {error}")
        return line

    def _is_shown(self, tool: str) -> bool:
        return not self._options.only or _matches(tool, self._options.only)

    def _is_exempt(self, tool: str) -> bool:
        return tool in self._apps or _matches(tool, [*self._options.exempt, "*read_elided"])

    def _send(self, line: bytes) -> None:
        try:
            with self.writing:
                self._wire.write(line)
                self._wire.flush()
        except OSError:
            pass  # the client has gone, and stdin will say so


def warn(text: str) -> None:
    with suppress(OSError):
        print(f"windowkeeper wrap: {text}", file=sys.stderr, flush=True)


def _matches(tool: str, globs: Sequence[str]) -> bool:
    return any(fnmatchcase(tool, glob) for glob in globs)


def _server_name(result: Json) -> str | None:
    match result:
        case {"serverInfo": {"name": str(name)}}:
            return name
        case {"_meta": {"io.modelcontextprotocol/serverInfo": {"name": str(name)}}}:
            return name
    return None


def _parse(line: bytes) -> Json:
    """The message on a line. Anything else counts as an empty one, and so passes."""
    try:
        message = json.loads(line.decode(errors="replace"))
    except (ValueError, RecursionError):
        return {}
    return message if isinstance(message, dict) else {}


def _encode(message: Json) -> bytes:
    text = json.dumps(message, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    return text.encode(errors="backslashreplace") + b"\n"  # a lone surrogate as JSON's escape
