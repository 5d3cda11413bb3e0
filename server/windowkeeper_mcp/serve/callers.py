"""Who is calling: which conversation is theirs, and whether we can shrink its live window."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from mcp.server.context import ServerRequestContext

from windowkeeper import InputError, PolicyError, WindowKeeper
from windowkeeper_mcp import codex
from windowkeeper_mcp.claude_code.names import CALL_ID
from windowkeeper_mcp.ids import recent_ids

if TYPE_CHECKING:
    from windowkeeper_mcp.claude_code.bridge import Bridge

Context = ServerRequestContext[Any, Any]

ONLY_STORED = (
    "This changes only the stored copy: windowkeeper cannot shrink the host's live window from "
    "here. For that, use the host's own compaction or a new chat."
)
AT_TURN_END = "Your live window will be compacted when this turn ends."
WHEN_FULL = "Nothing changed: a subagent's window is compacted only when it is full."
# The names that hosts give as MCP clients.
_HOSTS = re.compile(r"(?i)claude-(?:ai|code)|codex|cursor|visual studio code|gemini-cli")


class Callers:
    """Only a call's own `_meta` names a caller. The environment goes stale, and HTTP shares it."""

    def __init__(self, keeper: WindowKeeper, reads_sessions: bool = True) -> None:
        self.keeper = keeper
        self._reads_sessions = reads_sessions  # the ones saved on this machine are no tenant's
        self.bridge: Bridge | None = None
        self._opening = threading.Lock()

    @property
    def claude_code(self) -> Bridge:
        from windowkeeper_mcp.claude_code.bridge import Bridge

        with self._opening:
            self.bridge = self.bridge or Bridge(self.keeper)
            return self.bridge

    def conversation(self, meta: Mapping[str, Any]) -> str | None:
        if self.bridge:
            return self.bridge.caller(meta)
        return codex.calling_conversation(self.keeper, meta) if self._reads_sessions else None

    def catch_up(self, conversation: str) -> None:
        if self._reads_sessions:
            codex.catch_up(self.keeper, conversation)

    def of(self, context: Context) -> Caller:
        client = context.session.client_params
        name = client.client_info.name if client else ""
        return Caller(self, context.meta or {}, name, over_stdio=context.request is None)


@dataclass(frozen=True)
class Caller:
    callers: Callers
    meta: Mapping[str, Any]
    client: str
    over_stdio: bool

    @cached_property
    def conversation(self) -> str | None:
        return self.callers.conversation(self.meta)

    def with_recent_ids(self, fault: str) -> str:
        """Only over stdio: an HTTP client may pass its errors on to other people."""
        if not self.over_stdio:
            return fault
        return f"{fault}; {recent_ids(self.callers.keeper)}"

    def compact_window(self, run: Callable[[], object], given: Mapping[str, Any]) -> object:
        """An agent loop gets the plain reply. A host's model is also told what it achieved."""
        keeper, name = self.callers.keeper, given["conversation"]
        mod = self.callers.bridge and self.callers.bridge.mod
        found = keeper.find_conversation(name)
        if mod and found and name == self.conversation:
            budget = given.get("budget_tokens")
            if budget is not None:
                keeper.policy(None, {"strategy": "distill", "budget_tokens": budget})
            if is_main := name == mod.main:
                mod.wanted[name] = budget
            fits = budget is None or found.tokens <= budget
            note = AT_TURN_END if is_main else WHEN_FULL
            return {"tokens": found.tokens, "fits": fits, "record": None, "note": note}
        is_hosts = found is not None and found.host is not None
        if not (is_hosts or CALL_ID in self.meta or _HOSTS.match(self.client)):
            return run()
        try:
            return {**vars(run()), "note": ONLY_STORED}
        except PolicyError as error:
            raise InputError(f"{error}. {ONLY_STORED}") from None
