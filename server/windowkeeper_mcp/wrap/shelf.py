"""Filing bulky results in the ledger, and getting their excerpts back."""

from __future__ import annotations

import json
import re
import time
import uuid
from collections.abc import Collection
from functools import cache

from windowkeeper import InputError, WindowKeeper, count_tokens
from windowkeeper_mcp.wrap import results
from windowkeeper_mcp.wrap.results import Json, Size

# A step costs more as a conversation's window grows, and nothing ever compacts these ones.
MOST_RESULTS = 200
MOST_CHARACTERS = 10_000_000
PATIENCE = 5  # seconds for which a result may wait on a locked database
NO_LIMIT = 10**12


def measure(text: str) -> Size:
    """Its bytes are those of a JSON string, since hosts show structured content that way."""
    valid = text.encode(errors="replace").decode()
    return Size(count_tokens(valid), len(json.dumps(valid, ensure_ascii=False).encode()))


class Shelf:
    """One wrapper's results, in a run of conversations of bounded length. For one thread."""

    def __init__(self, limit: Size, secrets: Collection[str]) -> None:
        self._limit = limit
        self._secrets = {*secrets, *(json.dumps(secret)[1:-1] for secret in secrets)}
        self._keeper: WindowKeeper | None = None
        self._conversation = ""
        self._results = self._characters = 0

    def cut(
        self, server: str, tool: str, arguments: object, result: Json, fields: list[str] | None
    ) -> bool:
        """Cuts a result in place, if it is over the limit or partly unreadable. Says if it was."""
        sized, views = cache(measure), results.views(result)
        if all(results.can_stay(view, self._limit, sized) for view in views):
            return False
        keeper = self._open(server)
        if keeper.is_read_back(tool, arguments):  # a wrapped file server may reach the originals
            return False
        texts = (*views, json.dumps(arguments))
        if any(secret in text for secret in self._secrets for text in texts):
            raise InputError("it holds a secret that the server was started with")
        if keeper.config.discards:
            raise InputError("retention is 'discard' in config.toml, and markers need the original")
        excerpts: dict[str, str] = {}  # structured content often repeats the text

        def shorten(text: str, room: Size) -> str:
            if text not in excerpts or not sized(excerpts[text]).within(room):
                self._results, self._characters = self._results + 1, self._characters + len(text)
                tokens, size = (max(1, int(min(limit, NO_LIMIT))) for limit in room)
                excerpts[text] = keeper.shorten_result(
                    self._conversation, tool, arguments, text, tokens, size, host="wrap"
                )
            return excerpts[text]

        results.cut(result, fields, self._limit, sized, shorten)
        return True

    def _open(self, server: str) -> WindowKeeper:
        if self._keeper and self._results < MOST_RESULTS and self._characters < MOST_CHARACTERS:
            return self._keeper
        if self._keeper:
            self._keeper.close()  # a new one has none of the old window in memory
        self._keeper = WindowKeeper(lock_timeout_seconds=PATIENCE, expires=False)
        name = "-".join(re.findall(r"\w+", server))[:60]
        self._conversation = f"wrap-{name}-{time.strftime('%Y%m%d')}-{uuid.uuid4().hex[:6]}"
        self._results = self._characters = 0
        return self._keeper
