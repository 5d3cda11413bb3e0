"""The hosts that keep their MCP servers in a file. Claude Code takes a plugin instead."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from windowkeeper_mcp.codex import codex_home
from windowkeeper_mcp.host_folders import folder_in, gemini_home
from windowkeeper_mcp.install.layouts import Layout, OneArray
from windowkeeper_mcp.install.settings import NAME, CodexSettings, GeminiSettings, Settings


@dataclass(frozen=True)
class Host:
    title: str
    config: Callable[[], Path]
    key: str = "mcpServers"
    layout: Layout = field(default_factory=Layout)
    settings: Settings = field(default_factory=Settings)
    program: str = ""  # if `windowkeeper run` can start it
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
    return folder_in(variable, default)


def _claude_desktop() -> Path:
    # The Microsoft Store's build reads a private copy of the roaming folder.
    packages = folder_in("LOCALAPPDATA", "AppData/Local") / "Packages"
    folders = packages.glob("Claude_*/LocalCache/Roaming/Claude")
    return next(folders, _applications() / "Claude") / "claude_desktop_config.json"


def _opencode() -> Path:
    """It merges these files, so the one that has windowkeeper, or else any server, is edited."""
    folder = folder_in("XDG_CONFIG_HOME", ".config") / "opencode"
    files = [folder / name for name in ("opencode.jsonc", "opencode.json", "config.json")]
    texts = {file: file.read_bytes() for file in files if os.access(file, os.R_OK)}
    signs = f'"{NAME}"'.encode(), b'"mcp"', b""
    return next((file for sign in signs for file in texts if sign in texts[file]), files[1])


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
        settings=CodexSettings(),
        program="codex",
        serve=("serve", "--tools", "agent"),
        variables=("WINDOWKEEPER_HOME", "CODEX_HOME"),
        adder=("codex", "mcp", "add"),
        folder_variable="CODEX_HOME",
    ),
    # Not by `gemini mcp add`: it saves other servers' `$SECRET` references as their values.
    "gemini": Host(
        "Gemini CLI",
        lambda: gemini_home() / "settings.json",
        settings=GeminiSettings(),
        program="gemini",
    ),
    "opencode": Host("opencode", _opencode, key="mcp", layout=OneArray(), program="opencode"),
}
