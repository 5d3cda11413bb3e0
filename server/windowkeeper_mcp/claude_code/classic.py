"""The answers to the classic hooks, which do what they can where mods are turned off."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from windowkeeper_mcp.claude_code.history import plain_text
from windowkeeper_mcp.claude_code.names import BULKY_CHARS, TOOL_PREFIX
from windowkeeper_mcp.claude_code.session import Session

Facts = Mapping[str, str]  # the host fills hooks.json's templates with text, objects as JSON
HOST_SHOWS_CHARS = 50_000
TEXT_FIELDS = {"Bash": "stdout", "Grep": "content", "WebFetch": "result"}


def answer(session: Session, event: str, facts: Facts, calls: dict[str, str]) -> dict[str, Any]:
    """The hook's `hookSpecificOutput`, or nothing."""
    if event == "PostToolUse":
        return _shorten(session, facts)
    if event == "PreToolUse":
        if facts["tool"].startswith(TOOL_PREFIX):
            _import(session, facts)
            calls[facts["call"]] = _callers(session, facts["tool"])
        allowed = session.may(facts["tool"], json.loads(facts["input"]))
        return {"permissionDecision": "allow"} if allowed else {}
    if event == "PreCompact":
        _import(session, facts)
    elif event == "SessionStart" and session.keeper.find_conversation(session.imported):
        return {"additionalContext": session.keeper.note_host_summary(session.imported)}
    return {}


def _import(session: Session, facts: Facts) -> None:
    if Path(facts["transcript"]).exists():
        session.keeper.import_file(facts["transcript"])


def _callers(session: Session, tool: str) -> str:
    """The transcript has all that was said, but until the host compacts it has lost nothing."""
    keeper = session.keeper
    if not keeper.find_conversation(session.imported):
        return session.live
    has_lost = keeper.list_window_records(session.imported, limit=1).records
    if has_lost or tool.endswith("search_history") or not keeper.find_conversation(session.live):
        return session.imported
    return session.live


def _shorten(session: Session, facts: Facts) -> dict[str, Any]:
    if len(facts["response"]) < BULKY_CHARS:
        return {}
    field = TEXT_FIELDS.get(facts["tool"])
    response = json.loads(facts["response"]) if field else _served(facts["response"])
    content = response.get(field, "") if field else response
    if field and response.get("isImage"):
        return {}
    if field and (path := response.pop("persistedOutputPath", None)):
        response.pop("persistedOutputSize", None)
        content = f"<persisted-output>\nFull output saved to: {path}"
    call = {"id": facts["call"], "name": facts["tool"], "input": json.loads(facts["input"])}
    result = {"type": "tool_result", "tool_use_id": facts["call"], "content": content}
    text = plain_text(result)
    whole = text if len(text) > HOST_SHOWS_CHARS else None
    if (shorter := session.shorten(result, {"type": "tool_use", **call}, whole)) is None:
        return {}
    output = {**response, field: shorter["content"]} if field else shorter["content"]
    return {"updatedToolOutput": output}


def _served(response: str) -> Any:
    """Another server's blocks, or else its text, which may itself be JSON."""
    with suppress(ValueError):
        match json.loads(response):
            case [{"type": "text" | "image"}, *_] as blocks:
                return blocks
    return response
