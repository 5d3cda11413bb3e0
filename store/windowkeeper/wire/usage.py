"""Reading the provider's usage from a reply as it goes by, streamed or not."""

from __future__ import annotations

import json
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from typing import Any, NamedTuple, cast

import httpx2

from windowkeeper.formats.base import Format
from windowkeeper.wire.encoding import decoded

EDGE = 32 * 1024  # bytes; a report stands at the start or at the end of a reply
# Inside a JSON string these quotes would be escaped, so what the model says never matches.
_REPORT = re.compile(r'"usage(?:Metadata)?"\s*:\s*(?=\{)')
# Responses may begin a stream, and only then fail. By then it is too late to send it again.
_TOO_LONG = re.compile(r'"code"\s*:\s*"context_length_exceeded"')


class Reading(NamedTuple):
    usage: dict[str, Any]
    was_too_long: bool


class Meter:
    """Keeps the edges of a reply, or all of a compressed one."""

    def __init__(self, format: Format, encoding: str | None) -> None:
        self.format, self._encoding = format, encoding
        self._kept = bytearray()
        self._final: Reading | None = None

    def see(self, chunk: bytes) -> None:
        self._kept += chunk
        if len(self._kept) > 4 * EDGE and not self._encoding:
            del self._kept[EDGE:-EDGE]

    def finish(self) -> None:
        self._final, self._kept = self.reading(), bytearray()

    def reading(self) -> Reading:
        """So far: a client may send its next request before it has closed this reply."""
        kept = bytes(self._kept)
        if self._final is not None:
            return self._final
        usage: dict[str, Any] = {}
        text = (decoded(kept, self._encoding) or b"").decode(errors="replace")
        for report in _reports(text):
            # After a hosted tool has run, Anthropic adds up the prompts of all its passes.
            is_sum = "iterations" not in report and _ran_hosted_tool(report)
            if self.format.prompt_tokens(report) and not is_sum:
                usage |= {key: value for key, value in report.items() if value is not None}
        return Reading(usage, bool(_TOO_LONG.search(text)))


class Metered(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """A reply's bytes, each chunk handed on as it comes."""

    def __init__(self, stream: object, meter: Meter) -> None:
        self._stream, self._meter = cast(Metered, stream), meter

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._stream:
            self._meter.see(chunk)
            yield chunk

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            self._meter.see(chunk)
            yield chunk

    def close(self) -> None:
        self._stream.close()
        self._meter.finish()

    async def aclose(self) -> None:
        await self._stream.aclose()
        self._meter.finish()


def _reports(text: str) -> Iterator[dict[str, Any]]:
    for found in _REPORT.finditer(text):
        with suppress(ValueError, RecursionError):
            yield json.JSONDecoder().raw_decode(text, found.end())[0]


def _ran_hosted_tool(report: dict[str, Any]) -> bool:
    uses = report.get("server_tool_use")
    return isinstance(uses, dict) and any(uses.values())
