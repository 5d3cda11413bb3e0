"""The plugin's files, as one installation needs them."""

from __future__ import annotations

import json
import sys
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

from windowkeeper import FAILURE_LOG, HOSTS
from windowkeeper_mcp.claude_code import names
from windowkeeper_mcp.claude_code.names import (
    BULKY_CHARS,
    HOOK_TOOL,
    MOD_TOOL,
    PLUGIN,
    SERVER,
    TOOL_PREFIX,
)
from windowkeeper_mcp.claude_code.session import FILE_TOOLS

EXACT_TOOLS = ["Read", "Edit", "Write", "NotebookEdit", *HOSTS[names.HOST].kept_tools]
DESCRIPTION = "Compaction that is immediate, calls no model and loses nothing"
OUR_TOOLS = f"^{TOOL_PREFIX}(?!{MOD_TOOL}|{HOOK_TOOL})"
CHECKED_TOOLS = f"^({'|'.join(FILE_TOOLS)})$|{OUR_TOOLS}"  # which may need no prompt
PATIENCE_MS = {"compact": 60_000, "turn_ended": 30_000, "paused": 30_000, "other": 10_000}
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
    "PreToolUse": (CHECKED_TOOLS, 10, _CALL),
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
    scripts = [files(__package__) / name for name in ("register.js", "link.js", "trigger.js")]
    return {
        **{path: json.dumps(value, indent=2) + "\n" for path, value in documents.items()},
        **{f"plugin/hooks/{script.name}": script.read_text("utf-8") for script in scripts},
        "plugin/hooks/settings.js": _settings(home),
    }


def _settings(home: Path) -> str:
    """All that the mod must know without asking the server."""
    settings = {
        "FAILURES": str(home / FAILURE_LOG),
        "SERVER": SERVER,
        "MOD_TOOL": MOD_TOOL,
        "OUR_TOOLS": OUR_TOOLS,
        "CHECKED_TOOLS": CHECKED_TOOLS,
        "EXACT_TOOLS": EXACT_TOOLS,
        "BULKY_CHARS": BULKY_CHARS,
        "PATIENCE_MS": PATIENCE_MS,
    }
    return "".join(f"export const {k} = {json.dumps(v)}\n" for k, v in settings.items())


def _hook(matcher: str, timeout: int, facts: dict[str, str]) -> dict[str, Any]:
    call = {"server": f"plugin:{PLUGIN}:{SERVER}", "tool": HOOK_TOOL, "input": _SESSION | facts}
    return {"matcher": matcher, "hooks": [{"type": "mcp_tool", **call, "timeout": timeout}]}
