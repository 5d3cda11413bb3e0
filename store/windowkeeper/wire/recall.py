"""The way back for a model with no file tool: two paths that we answer ourselves.

A caller shows its request, and reads only a conversation whose history that request has in full.
So it needs no id, and learns nothing of someone who opened with the same words.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import httpx2

from windowkeeper.errors import InputError, StoreError
from windowkeeper.formats import format_named
from windowkeeper.ledger.store import Store
from windowkeeper.recall.model_tools import ModelTool, ReadElidedTool, SearchHistoryTool
from windowkeeper.step.intake import take_messages
from windowkeeper.step.preamble import request_fields
from windowkeeper.step.request import Request
from windowkeeper.wire.encoding import decoded
from windowkeeper.wire.finding import Finder
from windowkeeper.wire.senders import sender_of

if TYPE_CHECKING:
    from windowkeeper.keeper import WindowKeeper

TOOLS: dict[str, type[ModelTool]] = {
    ReadElidedTool.name: ReadElidedTool,
    SearchHistoryTool.name: SearchHistoryTool,
}
NOT_STORED = "Error: this history is not stored yet; try again in your next step"
_PATH = re.compile(r"/windowkeeper/tools/([^/]*)$")


def is_recall(request: httpx2.Request) -> bool:
    return bool(_PATH.search(request.url.path))


class Recall:
    def __init__(self, keeper: WindowKeeper, store: Store) -> None:
        self._keeper, self._store = keeper, store

    def answer(self, request: httpx2.Request) -> httpx2.Response:
        format, status = request.url.path.rpartition("/")[2], 200
        reply: object
        try:
            if request.method == "POST":
                reply = {"text": self._run(request, format)}
            else:
                reply = [tool(self._keeper, "").definition(format) for tool in TOOLS.values()]
        except (ValueError, RecursionError, StoreError) as error:
            status = 503 if isinstance(error, StoreError) else 400
            reply = {"error": {"message": f"windowkeeper: {error}"}}
        content = json.dumps(reply).encode()
        headers = {"content-type": "application/json", "content-length": str(len(content))}
        stream = httpx2.ByteStream(content)
        return httpx2.Response(status, headers=headers, stream=stream, request=request)

    def _run(self, request: httpx2.Request, format: str) -> str:
        content = decoded(request.content, request.headers.get("content-encoding"))
        match json.loads(content or b"null"):
            case {"name": str(name), "arguments": arguments, "request": body} if name in TOOLS:
                finder = self._finder(request, format, body)
            case _:
                raise InputError(
                    f"the body needs `name` ({' or '.join(TOOLS)}), `arguments` and `request`"
                )
        if not (conversation := finder.own_conversation()):
            return NOT_STORED
        text = TOOLS[name](self._keeper, conversation)(arguments)
        # Someone who opened with the same words may have extended it meanwhile.
        return text if finder.own_conversation() == conversation else NOT_STORED

    def _finder(self, request: httpx2.Request, format: str, body: Mapping[str, Any]) -> Finder:
        taken = take_messages(Request(body, format).messages)
        sender = sender_of(request).with_session_in(body)
        named = format_named(format)
        return Finder(self._store, sender, named, taken, request_fields(body, named))
