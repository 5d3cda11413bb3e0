"""The plugin's files, as one installation needs them."""

from __future__ import annotations

import json
import sys
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

from windowkeeper_mcp.hosts.claude_code import failures, names
from windowkeeper_mcp.hosts.claude_code.names import HOOK_TOOL, PLUGIN, SERVER, TOOL_PREFIX

DESCRIPTION = "Compaction that is immediate, calls no model and loses nothing"
_SESSION = {
    "event": "${hook_event_name}",
    "session": "${session_id}",
    "agent": "${agent_id}",
    "project": "${cwd}",
    "transcript": "${transcript_path}",
}
_CALL = {"call": "${tool_use_id}", "tool": "${tool_name}", "input": "${tool_input}"}
_RESPONSE = {"response": "${tool_response}"}
# Each classic hook's matcher, its time-out in seconds, and what else it is told.
CLASSIC_HOOKS = {
    "PreToolUse": (f"^(Read|Grep|{TOOL_PREFIX}(?!{names.MOD_TOOL}).*)$", 10, _CALL),
    "PostToolUse": (f"^(Bash|Grep|WebFetch|(?!{TOOL_PREFIX})mcp__.*)$", 10, _CALL | _RESPONSE),
    "PreCompact": ("", 60, {}),
    "SessionStart": ("compact", 30, {}),
}


def marketplace(home: Path) -> dict[str, str]:
    """A marketplace with the one plugin: each file's path and text."""
    listing = {"name": PLUGIN, "description": DESCRIPTION, "source": "./plugin"}
    owner = {"name": PLUGIN}
    # The server starts in the user's project, and -P keeps that project's modules out of it.
    arguments = ["-P", "-m", "windowkeeper_mcp", "serve", "--tools", "agent"]
    env = {"WINDOWKEEPER_HOME": str(home), names.VARIABLE: names.HOST}
    server = {"command": sys.executable, "args": arguments, "env": env}
    hooks = {event: [_hook(*row)] for event, row in CLASSIC_HOOKS.items()}
    documents = {
        ".claude-plugin/marketplace.json": {
            "name": PLUGIN,
            "description": DESCRIPTION,
            "owner": owner,
            "plugins": [listing],
        },
        "plugin/.claude-plugin/plugin.json": {
            "name": PLUGIN,
            "description": DESCRIPTION,
            "version": version("windowkeeper"),
            "author": owner,
        },
        "plugin/.mcp.json": {"mcpServers": {SERVER: server}},
        "plugin/hooks/hooks.json": {"modules": ["./register.js"], "hooks": hooks},
    }
    log = json.dumps(str(home / failures.FILE))
    return {path: json.dumps(value, indent=2) + "\n" for path, value in documents.items()} | {
        "plugin/hooks/register.js": (files(__package__) / "register.js").read_text("utf-8"),
        "plugin/hooks/places.js": f"export const FAILURES = {log}\n",
    }


def _hook(matcher: str, timeout: int, facts: dict[str, str]) -> dict[str, Any]:
    call = {"server": f"plugin:{PLUGIN}:{SERVER}", "tool": HOOK_TOOL, "input": _SESSION | facts}
    return {"matcher": matcher, "hooks": [{"type": "mcp_tool", **call, "timeout": timeout}]}
