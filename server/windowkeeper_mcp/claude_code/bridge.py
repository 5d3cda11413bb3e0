"""Where the plugin's calls come in. They use the running server, so none starts a process."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import Any

from windowkeeper import WindowKeeper, WindowKeeperError
from windowkeeper_mcp.claude_code import classic, failures
from windowkeeper_mcp.claude_code.mod import Mod
from windowkeeper_mcp.claude_code.names import CALL_ID, MOD_TOOL
from windowkeeper_mcp.claude_code.session import Session, check

LOCK_TIMEOUT_SECONDS = 3  # the host is waiting


class Bridge:
    def __init__(self, keeper: WindowKeeper) -> None:
        self._keeper = WindowKeeper(keeper.home, lock_timeout_seconds=LOCK_TIMEOUT_SECONDS)
        self._one_at_a_time = threading.Lock()
        self._calls: dict[str, str] = {}
        self.mod: Mod | None = None  # until it speaks, mods may be off

    def answer(self, tool: str, facts: Mapping[str, Any]) -> dict[str, Any] | str:
        if tool != MOD_TOOL:
            return "" if self.mod else self._hook(facts)
        self.mod = self.mod or Mod(self._calls)
        try:
            with self._one_at_a_time:
                return self.mod.answer(self._session(facts), facts["event"], facts)
        except Exception as error:  # the mod logs it, and lets the host go on
            raise WindowKeeperError(_reason(error)) from error

    def caller(self, meta: Mapping[str, Any]) -> str | None:
        """The conversation that a call comes from. A prompt has no id, and is the terminal's."""
        if CALL_ID in meta:
            return self._calls.pop(str(meta[CALL_ID]), None)
        return self.mod.main if self.mod else None

    def _hook(self, facts: Mapping[str, Any]) -> dict[str, Any] | str:
        event = str(facts.get("event"))
        try:
            with self._one_at_a_time:
                output = classic.answer(self._session(facts), event, facts, self._calls)
        except Exception as error:  # an error from a hook would be shown at every call
            failures.log(self._keeper.home, event, _reason(error))
            return ""
        return {"hookSpecificOutput": {"hookEventName": event, **output}} if output else ""

    def _session(self, facts: Mapping[str, Any]) -> Session:
        check(self._keeper.config)
        agent = facts.get("agent") or None
        return Session(self._keeper, facts["session"], agent, facts.get("project"))


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, WindowKeeperError) else f"{error!r:.300}"
