"""What is done to each line. All but tool listings and bulky results pass byte for byte."""

from __future__ import annotations

import json
import math
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from queue import Queue
from typing import TYPE_CHECKING, NamedTuple

from windowkeeper_mcp.clients import RESULT_BYTES, result_bytes
from windowkeeper_mcp.wrap import results
from windowkeeper_mcp.wrap.results import Json, Size
from windowkeeper_mcp.wrap.traffic import Traffic, encode, parse

if TYPE_CHECKING:
    from windowkeeper_mcp.wrap.shelf import Shelf

INVALID_PARAMS = -32602


class Options(NamedTuple):
    name: str | None
    max_tokens: int
    max_bytes: int | None
    exempt: Sequence[str]
    only: Sequence[str]
    secrets: set[str]


class Wrapper:
    """Stands between this process's stdio and a server. Each direction has its own thread."""

    def __init__(self, options: Options) -> None:
        self.traffic = Traffic()
        self._writing = threading.Lock()
        self._options = options
        # In bytes: a token has at least one.
        self._small = min(options.max_tokens, options.max_bytes or min(RESULT_BYTES.values()))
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
            for line in wire:
                if not (self._options.only and self._refuse_hidden(line)):
                    self.traffic.client_said(line)
                    yield line

    def from_server(self, line: bytes) -> None:
        if not line.endswith(b"\n"):
            self.finish()  # a reply sent after a dying server's half line would be joined to it
        if not self._may_be_cut(line) and b'"tools"' not in line:
            self.traffic.server_said(line)
            self._send(line)
            return
        message = parse(line)
        method, params = self.traffic.answered_by(message) or ("", {})
        # An error, or a reply of the wrong shape, is for the client to judge.
        with suppress(AttributeError, LookupError, TypeError, ValueError, RecursionError):
            if method == "tools/list" and self._revise_listing(message["result"]):
                line = encode(message)
            elif method == "tools/call" and self._may_be_bulky(params["name"], message["result"]):
                self._bulky.put((message, line, params))
                return
        self._send(line)

    def finish(self) -> None:
        """Waits for the results that are still being cut."""
        self._bulky.join()

    def _refuse_hidden(self, line: bytes) -> bool:
        """Answers a call to a hidden tool, and says whether the line was one."""
        match parse(line):
            case {
                "method": "tools/call",
                "id": str() | int() as key,
                "params": {"name": str(name)},
            }:
                if not self._is_shown(name):
                    error = {"code": INVALID_PARAMS, "message": f"Tool {name} is hidden by --only"}
                    self._send(encode({"jsonrpc": "2.0", "id": key, "error": error}))
                    return True
        return False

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

    def _may_be_bulky(self, tool: str, result: Json) -> bool:
        views = (json.dumps(view).encode() for view in results.views(result))
        return any(map(self._may_be_cut, views)) and not self._is_exempt(tool)

    def _may_be_cut(self, encoded: bytes) -> bool:
        return len(encoded) > self._small or results.may_be_unreadable(encoded)

    def _cut_results(self) -> None:
        while True:
            self._send(self._cut(*self._bulky.get()))
            self._bulky.task_done()

    def _cut(self, message: Json, line: bytes, call: Json) -> bytes:
        tool, arguments = call["name"], call.get("arguments") or {}
        try:
            from windowkeeper_mcp.wrap.shelf import Shelf

            self._shelf = self._shelf or Shelf(self._limit(), self._options.secrets)
            result, fields = message["result"], self._fields.get(tool)
            name = self._options.name or self.traffic.server_name or "server"
            if self._shelf.cut(name, tool, arguments, result, fields):
                return encode(message)
        except Exception as error:  # whatever went wrong, the client must get its result
            warn(f"a result of {tool!a} was not stored, and passes whole: {error}")
        return line

    def _limit(self) -> Size:
        usual_bytes = result_bytes(self.traffic.client_name) or math.inf
        return Size(self._options.max_tokens, self._options.max_bytes or usual_bytes)

    def _is_shown(self, tool: str) -> bool:
        return not self._options.only or _matches(tool, self._options.only)

    def _is_exempt(self, tool: str) -> bool:
        return tool in self._apps or _matches(tool, self._options.exempt)

    def _send(self, line: bytes) -> None:
        try:
            with self._writing:
                self._wire.write(line)
                self._wire.flush()
        except OSError:
            pass  # the client has gone, and stdin will say so


def warn(text: str) -> None:
    with suppress(OSError):
        print(f"windowkeeper wrap: {text}", file=sys.stderr, flush=True)


def _matches(tool: str, globs: Sequence[str]) -> bool:
    return any(fnmatchcase(tool, glob) for glob in globs)
