"""Where the command-line hosts keep their settings and their sessions."""

from __future__ import annotations

import os
from pathlib import Path

from windowkeeper_mcp.codex import codex_home


def folder_in(variable: str, default: str = "") -> Path:
    """The folder that a variable names, or else this one in the user's home."""
    return Path(os.environ.get(variable) or Path.home() / default)


def gemini_home() -> Path:
    return folder_in("GEMINI_CLI_HOME") / ".gemini"


def session_folders() -> dict[Path, str]:
    """Each with a pattern for its sessions. Tools' output lies there too, and may be any JSON."""
    return {
        folder_in("CLAUDE_CONFIG_DIR", ".claude") / "projects": "*/**/*.jsonl",
        codex_home() / "sessions": "**/rollout-*.jsonl*",
        codex_home() / "archived_sessions": "rollout-*.jsonl*",
        gemini_home() / "tmp": "*/chats/**/*.json*",
    }
