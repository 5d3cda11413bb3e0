"""Starting a registered server as its host would, to see that it answers and what it costs."""

from __future__ import annotations

import json
import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import anyio
import mcp_types as types
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from windowkeeper import count_tokens
from windowkeeper_mcp.install.register import is_stdio

SIDE_BY_SIDE = 4
_VARIABLE = re.compile(r"\$\{(?:env:)?([^}]+)\}|^\$(\w+)$|\{(?:env:|(?=file:))([^}]+)\}")


@dataclass
class Probe:
    host: str
    server: str
    status: Literal["ok", "failed", "skipped"] = "skipped"
    tools: dict[str, int] | None = None  # the tokens of each one's definition
    tokens: int | None = None
    note: str = ""


def probe_all(entries: list[tuple[Probe, Any]], timeout: float) -> None:
    """Fills in each probe from its entry."""

    async def run() -> None:
        limit = anyio.CapacityLimiter(SIDE_BY_SIDE)
        async with anyio.create_task_group() as group:
            for probe, entry in entries:
                group.start_soon(_probe, probe, entry, timeout, limit)

    anyio.run(run)


async def _probe(probe: Probe, entry: Any, timeout: float, limit: anyio.CapacityLimiter) -> None:
    if probe.note:  # the host would not start it
        return
    if not is_stdio(entry):
        probe.note = "not a local command"
        return
    try:
        parameters = _parameters(entry)
    except KeyError as error:
        probe.note = f"needs the host's value of {error}"
        return
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        try:
            async with limit:
                with anyio.fail_after(timeout):
                    tools = await _list_tools(Client(stdio_client(parameters, log)))
        except Exception as error:  # whatever another program does is a finding, not our failure
            log.seek(0)
            said = " ".join(log.read().split())[-300:]
            cause = _cause(error, timeout)
            probe.status, probe.note = "failed", f"{cause}: {said}" if said else cause
            return
    probe.tools = {tool.name: _cost(tool) for tool in tools}
    probe.status, probe.tokens = "ok", sum(probe.tools.values())


async def _list_tools(client: Client) -> list[types.Tool]:
    async with client:
        if client.server_capabilities.tools is None:
            return []
        page = await client.list_tools()
        tools = list(page.tools)
        while page.next_cursor:
            page = await client.list_tools(cursor=page.next_cursor)
            tools += page.tools
        return tools


def _parameters(entry: dict[str, Any]) -> StdioServerParameters:
    known = os.environ | {"userHome": str(Path.home()), "pathSeparator": os.sep, "/": os.sep}

    def expanded(value: object) -> str:
        return _VARIABLE.sub(lambda match: known[match[1] or match[2] or match[3]], str(value))

    return StdioServerParameters(
        command=expanded(entry["command"]),
        args=[expanded(word) for word in entry.get("args", [])],
        env=os.environ | {name: expanded(value) for name, value in entry.get("env", {}).items()},
        cwd=expanded(entry["cwd"]) if entry.get("cwd") else None,
        encoding_error_handler="replace",
    )


def _cause(error: BaseException, timeout: float) -> str:
    if isinstance(error, BaseExceptionGroup):
        return _cause(error.exceptions[0], timeout)
    return f"no answer in {timeout:g} s" if isinstance(error, TimeoutError) else f"{error!s:.300}"


def _cost(tool: types.Tool) -> int:
    """The tokens of what a host sends its model."""
    sent = {"name": tool.name, "description": tool.description, "input_schema": tool.input_schema}
    text = json.dumps(sent, ensure_ascii=False, separators=(",", ":"))
    return count_tokens(text.encode(errors="replace").decode())
