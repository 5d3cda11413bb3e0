"""What a host needs besides an entry for the server, and the settings that can shut one out."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from windowkeeper import InputError
from windowkeeper_mcp.install.config_file import ConfigFile
from windowkeeper_mcp.install.layouts import delete_unless_commented

NAME = "windowkeeper"


class Settings:
    """Most hosts need nothing. Each change says what it did."""

    def add(self, config: ConfigFile) -> Iterator[str]:
        yield from ()

    def remove(self, config: ConfigFile, home: Path) -> Iterator[str]:
        yield from ()

    def shortfalls(self, config: ConfigFile, home: Path) -> Iterator[str]:
        """What these settings leave the user without."""
        yield from ()

    def obstacle(self, config: ConfigFile, server: str) -> str | None:
        """Why the host will not start this server."""
        match config.servers().get(server):
            case {"disabled": True} | {"enabled": False}:
                return "it is disabled"
        return None


class CodexSettings(Settings):
    """Codex gives a server one second before the first turn, unless it is `required`.

    But it does not start at all without a required server, so the wait is raised instead.
    """

    WAIT = "mcp_optional_startup_grace_ms"
    OUR_WAIT = 9_900  # not round, so that `uninstall` knows it from a user's own

    def add(self, config: ConfigFile) -> Iterator[str]:
        if config.servers()[NAME].get("required") is True:
            config.document.delete([config.key, NAME, "required"])
            yield f"Removed `required`, so that Codex starts even if {NAME} cannot."
        if self.WAIT not in config.document.value():
            config.document.set([self.WAIT], self.OUR_WAIT)
            yield "Codex will wait up to ten seconds for its servers, in place of one."

    def remove(self, config: ConfigFile, home: Path) -> Iterator[str]:
        if config.document.value().get(self.WAIT) == self.OUR_WAIT:
            config.document.delete([self.WAIT])
            yield "Restored Codex's own wait for its servers."


class GeminiSettings(Settings):
    """Its file tools keep to the workspace, and its searches cover all of that.

    So only a user who asks gets the home, with every stored conversation, added to it.
    """

    FOLDERS = ("context", "includeDirectories")

    def include(self, config: ConfigFile, home: Path) -> Iterator[str]:
        context, folders = self.FOLDERS
        match config.document.value().get(context):
            case {"includeDirectories": list(included)} if str(home) in included:
                return
            case {"includeDirectories": list()}:
                config.document.prepend(self.FOLDERS, str(home))
            case dict(others) if folders not in others:
                config.document.set(self.FOLDERS, [str(home)])
            case None:
                config.document.set([context], {folders: [str(home)]})
            case _:
                raise InputError(f"{config.path} was left alone: `{context}.{folders}` is no list")
        yield f"Added {home} to its workspace: its searches now cover every stored conversation."

    def remove(self, config: ConfigFile, home: Path) -> Iterator[str]:
        document = config.document
        match document.value().get("context"):
            case {"includeDirectories": list(included), **others} if str(home) in included:
                document.delete([*self.FOLDERS, included.index(str(home))])
                if len(included) == 1:
                    delete_unless_commented(document, self.FOLDERS[: 2 if others else 1])
                yield f"Took {home} out of its workspace."

    def shortfalls(self, config: ConfigFile, home: Path) -> Iterator[str]:
        if str(home) not in _names(config.document.value().get("context"), "includeDirectories"):
            yield "Markers are read with read_elided, since its read_file needs --file-tools."

    def obstacle(self, config: ConfigFile, server: str) -> str | None:
        lists = config.document.value().get("mcp")
        if (allowed := _names(lists, "allowed")) and server not in allowed:
            return "it is not in `mcp.allowed`"
        if server in _names(lists, "excluded"):
            return "it is in `mcp.excluded`"
        with suppress(OSError, ValueError, LookupError, TypeError):
            switches = json.loads(config.path.with_name("mcp-server-enablement.json").read_bytes())
            if switches[server.lower()]["enabled"] is False:
                return f"it is disabled (`gemini mcp enable {server}`)"
        return None


def _names(lists: Any, key: str) -> list[str]:
    names = lists.get(key) if isinstance(lists, dict) else None
    return names if isinstance(names, list) else []
