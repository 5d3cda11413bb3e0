"""The hosts that keep their MCP servers in a file. Claude Code takes a plugin instead."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from windowkeeper_mcp.codex import codex_home


@dataclass(frozen=True)
class Host:
    title: str
    config: Callable[[], Path]
    key: str = "mcpServers"
    serve: tuple[str, ...] = ("serve",)
    wrap: tuple[str, ...] = ()  # options for `wrap`
    fields: Mapping[str, object] = field(default_factory=dict)  # more for windowkeeper's entry
    # Hosts do not pass on the shell's environment, so those that are set go into the entry.
    variables: tuple[str, ...] = ("WINDOWKEEPER_HOME",)
    # Its own command for adding a server, and the variable that names its config's folder.
    adder: tuple[str, ...] = ()
    folder_variable: str = ""


def _applications() -> Path:
    """Where Electron programs keep their settings. On macOS they ignore XDG_CONFIG_HOME."""
    variable, default = {
        "darwin": ("", "Library/Application Support"),
        "win32": ("APPDATA", "AppData/Roaming"),
    }.get(sys.platform, ("XDG_CONFIG_HOME", ".config"))
    return _folder(variable, default)


def _folder(variable: str, default: str = "") -> Path:
    return Path(os.environ.get(variable) or Path.home() / default)


def _claude_desktop() -> Path:
    # The Microsoft Store's build reads a private copy of the roaming folder.
    packages = _folder("LOCALAPPDATA", "AppData/Local") / "Packages"
    folders = packages.glob("Claude_*/LocalCache/Roaming/Claude")
    return next(folders, _applications() / "Claude") / "claude_desktop_config.json"


HOSTS = {
    "claude-desktop": Host("Claude Desktop", _claude_desktop),
    "cursor": Host("Cursor", lambda: Path.home() / ".cursor/mcp.json"),
    "vscode": Host(
        "VS Code",
        lambda: _applications() / "Code/User/mcp.json",
        key="servers",
        wrap=("--max-bytes", "8000"),  # it moves a larger result to a file
        fields={"type": "stdio"},
    ),
    "codex": Host(
        "Codex",
        lambda: codex_home() / "config.toml",
        key="mcp_servers",
        serve=("serve", "--tools", "agent"),
        fields={"required": True},  # else it waits 1 s, and starts the turn without our tools
        variables=("WINDOWKEEPER_HOME", "CODEX_HOME"),
        adder=("codex", "mcp", "add"),
        folder_variable="CODEX_HOME",
    ),
    # Not by `gemini mcp add`: it saves other servers' `$SECRET` references as their values.
    "gemini": Host("Gemini CLI", lambda: _folder("GEMINI_CLI_HOME") / ".gemini/settings.json"),
}
