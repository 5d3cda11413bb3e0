"""One loop of Claude Code, the main one or a subagent's, and what we do for it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, cast

from windowkeeper import PolicyError, WindowKeeper, compacting
from windowkeeper.compacting import Compacted
from windowkeeper.config import FILE, Config
from windowkeeper.elide.marker import parse_span
from windowkeeper.formats.base import Block
from windowkeeper.ledger import conversations
from windowkeeper.ledger.conversations import Row
from windowkeeper.mirroring import FORMAT, Said, drop_turns, mirror
from windowkeeper.savings import LIVE
from windowkeeper.window.policy import Distill
from windowkeeper.window.revision import Revision
from windowkeeper.window.window import Window
from windowkeeper_mcp.hosts.claude_code import results
from windowkeeper_mcp.hosts.claude_code.compaction import KEPT_TOOLS, SHRINKS_BY, cut
from windowkeeper_mcp.hosts.claude_code.history import plain_text
from windowkeeper_mcp.hosts.claude_code.names import HOST, TOOL_PREFIX

FILE_TOOLS = {"Read": "file_path", "Grep": "path"}  # and the argument that names the file
_PREVIEW = re.compile(
    r"(?:<persisted-output>\n|Error: result )[^\n]*? saved to:? "
    r"([^\n]+?[/\\]tool-results[/\\][\w.-]*\w)"
)


def check(config: Config) -> None:
    """The plugin stores every session, which is the opposite of what `discard` asks for."""
    if config.discards:
        fault = "retention is 'discard', but the Claude Code plugin needs the originals"
        raise PolicyError(FILE, [fault])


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
        return f"{self.imported}{LIVE}"

    def find(self, conversation: str) -> Row | None:
        with self.keeper.store.reading() as db:
            return conversations.find(db, conversation)

    def policy(self, budget_tokens: int) -> Distill:
        kept = [*KEPT_TOOLS, *self.keeper.config.defaults.get("keep_tools", [])]
        options = {"budget_tokens": max(1, budget_tokens), "keep_tools": kept}
        fixed = {"strategy": "distill", "thinking": "prefix_checked"}
        return cast(Distill, self.keeper.policy(None, options | fixed, "Claude Code"))

    def follow(self, history: Sequence[Said], is_tail: bool) -> bool:
        followed = mirror(self.keeper, self.live, history, is_tail)
        self._label()
        return followed

    def store_call(self, call: Block) -> None:
        """For where we are shown no history."""
        step = {"role": "assistant", "content": [call]}
        self.keeper.append_messages(self.live, [step], format=FORMAT)
        self._label()

    def _label(self) -> None:
        if (row := self.find(self.live)) and not row.host:
            self.keeper.label(self.live, host=HOST, project=self.project)

    def shorten(
        self, result: Block, against_earlier: bool = True, whole: str | None = None
    ) -> Block | None:
        """Stores the result of a stored call. Returns what to send in its place, if anything.

        `whole` is the text of a result that the host is about to replace by a preview.
        """
        window = self.keeper.store.snapshot(self.live)[1]
        same = [p for p in window.pieces if p.part.call_id == result["tool_use_id"]]
        policy = self.policy(results.HUGE_RESULT_TOKENS)
        if len(same) != 1 or not results.may_shorten(window, policy, same[0]):
            return None
        whole = whole or self._behind_preview(result)
        message = {"role": "user", "content": [result | {"content": whole} if whole else result]}
        self.keeper.append_messages(self.live, [message])
        row, window = self.keeper.store.snapshot(self.live)
        piece = max(window.pieces, key=lambda piece: piece.number)

        def plan(window: Window) -> Revision | None:
            if whole:
                return results.excerpted(window, policy, same[0], piece)
            return results.folded(window, policy, same[0], piece, against_earlier)

        compacting.carry_out(self.keeper.store, row, window, policy, plan, self.keeper.clock())
        window = self.keeper.store.snapshot(self.live)[1]
        if piece.number not in window.edits:
            return None
        message = window.format.rewrite(message, 0, window.text_of(piece), keep_media=True)
        return cast(Block, message["content"][0])

    def _behind_preview(self, result: Block) -> str | None:
        """The output that the host put in a file. A tool can print any path, so it is checked."""
        if found := _PREVIEW.match(plain_text(result)):
            path = Path(found[1]).resolve()
            if path.parts[-3:-1] == (self.id, "tool-results") and path.is_file():
                return path.read_bytes().decode(errors="replace")
        return None

    def can_compact(self) -> bool:
        window = self.keeper.store.snapshot(self.live)[1]
        return cut(window, self.policy(window.size // SHRINKS_BY)) is not None

    def compact(self, focus: str, budget_tokens: int | None) -> Compacted | None:
        """Cuts to a third, or to a smaller budget if it can. None if a third is too little."""
        row, window = self.keeper.store.snapshot(self.live)
        third = window.size // SHRINKS_BY
        for budget in dict.fromkeys([min(third, budget_tokens or third), third]):
            policy = self.policy(budget)
            plan = partial(cut, policy=policy, focus=focus)
            now = self.keeper.clock()
            done = compacting.carry_out(self.keeper.store, row, window, policy, plan, now)
            if done.record:
                return done
        return None

    def summarized(self, conversation: str) -> str:
        """Notes that the host's summary took the place of every turn, and returns the notice."""
        note = "Claude Code's own summary took their place"
        gaps = drop_turns(self.keeper, conversation, lambda _: True, note).gaps
        return "\n".join(gap.text for gap in gaps if gap.text)

    def may(self, tool: str, arguments: Mapping[str, Any]) -> bool:
        """Whether a call touches nothing but this loop's own conversation."""
        if tool in FILE_TOOLS:
            return self._owns(arguments.get(FILE_TOOLS[tool]))
        if tool == f"{TOOL_PREFIX}read_elided":
            path = arguments.get("path")
            return isinstance(path, str) and self._owns(parse_span(path).path)
        is_own = arguments.get("conversation") in (None, self.live, self.imported)
        return tool.startswith(TOOL_PREFIX) and is_own and not arguments.get("all_conversations")

    def _owns(self, path: object) -> bool:
        if not isinstance(path, str) or not path.isprintable() or not Path(path).is_absolute():
            return False
        rows = filter(None, map(self.find, (self.live, self.imported)))
        folders = [self.keeper.home.resolve() / str(row.id) for row in rows]
        return Path(path).resolve().parent in folders
