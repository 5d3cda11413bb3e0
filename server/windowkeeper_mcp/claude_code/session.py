"""One loop of Claude Code, the main one or a subagent's, and what we do for it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from windowkeeper import (
    Config,
    InputError,
    NotFoundError,
    Origin,
    PolicyError,
    WindowKeeper,
    WindowRecord,
    parse_span,
)
from windowkeeper_mcp.claude_code.history import Json, plain_text
from windowkeeper_mcp.claude_code.names import HOST, TOOL_PREFIX

SHRINKS_BY = 3  # the host gives up on compactions that leave its window nearly full
PREVIEW_TOKENS = 2000  # the excerpt that stands in for the host's preview
FILE_TOOLS = {"Read": "file_path", "Grep": "path"}  # and the argument that names the file
_PREVIEW = re.compile(
    r"(?:<persisted-output>\n|Error: result )[^\n]*? saved to:? "
    r"([^\n]+?[/\\]tool-results[/\\][\w.-]*\w)"
)


def check(config: Config) -> None:
    """The plugin stores every session, which is the opposite of what `discard` asks for."""
    if config.discards:
        fault = "retention is 'discard', but the Claude Code plugin needs the originals"
        raise PolicyError(config.FILE, [fault])


@dataclass(frozen=True)
class Session:
    keeper: WindowKeeper
    id: str
    agent: str | None
    project: str | None

    @property
    def imported(self) -> str:
        """The conversation that `windowkeeper import` makes of its transcript."""
        return ":".join(filter(None, [HOST, self.id, self.agent]))

    @property
    def live(self) -> str:
        """The one that is stored as it happens. The transcript has only our excerpts."""
        return f"{self.imported}:live"

    @property
    def origin(self) -> Origin:
        return Origin(HOST, self.project, session=self.id, agent=self.agent)

    def follow(self, messages: Sequence[Json], is_tail: bool) -> bool:
        return self.keeper.follow_window(self.live, messages, self.origin, is_tail=is_tail)

    def shorten(
        self, result: Json, call: Json | None = None, whole: str | None = None
    ) -> Json | None:
        """Stores a result, and its call if given. Returns what to send in its place, if anything.

        `whole` is the text of a result that the host is about to replace by a preview.
        """
        whole = whole or self._behind_preview(result)
        messages = [{"role": "assistant", "content": [call]}] if call else []
        messages += [
            {"role": "user", "content": [result | {"content": whole} if whole else result]}
        ]
        limit = PREVIEW_TOKENS if whole else None
        shorter = self.keeper.admit_result(self.live, messages, self.origin, preview_tokens=limit)
        return shorter["content"][0] if shorter else None

    def _behind_preview(self, result: Json) -> str | None:
        """The output that the host put in a file. A tool can print any path, so it is checked."""
        if found := _PREVIEW.match(plain_text(result)):
            path = Path(found[1]).resolve()
            if path.parts[-3:-1] == (self.id, "tool-results") and path.is_file():
                return path.read_bytes().decode(errors="replace")
        return None

    def can_compact(self) -> bool:
        return self.keeper.can_compact_followed(self.live, self._third())

    def compact(self, focus: str, budget_tokens: int | None) -> WindowRecord | None:
        """Cuts to a third, or to a smaller budget if it can. None if a third is too little."""
        third = self._third()
        for budget in dict.fromkeys([min(third, budget_tokens or third), third]):
            if record := self.keeper.compact_followed(self.live, budget, focus):
                return record
        return None

    def _third(self) -> int:
        found = self.keeper.find_conversation(self.live)
        return max(1, found.tokens // SHRINKS_BY if found else 0)

    def must_read_again(self, path: str) -> bool:
        """The host asks this after its own compaction, but not after ours."""
        return Path(path).is_file() and self.keeper.must_read_again(self.live, path)

    def may(self, tool: str, arguments: Mapping[str, Any]) -> bool:
        """Whether a call touches nothing but this loop's own conversation."""
        if tool in FILE_TOOLS:
            if is_own := self._owns(path := arguments.get(FILE_TOOLS[tool])):
                with suppress(NotFoundError, InputError):
                    self.keeper.read_elided(str(path))  # which restores a file that was edited
            return is_own
        if tool == f"{TOOL_PREFIX}read_elided":
            path = arguments.get("path")
            return isinstance(path, str) and self._owns(parse_span(path).path)
        is_own = arguments.get("conversation") in (None, self.live, self.imported)
        return tool.startswith(TOOL_PREFIX) and is_own and not arguments.get("all_conversations")

    def _owns(self, path: object) -> bool:
        if not isinstance(path, str) or not path.isprintable() or not Path(path).is_absolute():
            return False
        folders = filter(None, map(self.keeper.folder_of, (self.live, self.imported)))
        return Path(path).resolve().parent in [folder.resolve() for folder in folders]
