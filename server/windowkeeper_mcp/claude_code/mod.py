"""The answers to the mod's events. See register.js for when each is sent."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from windowkeeper import InputError
from windowkeeper_mcp.claude_code.history import new_turn_after, read_history, row, rows_of
from windowkeeper_mcp.claude_code.session import Session

Facts = Mapping[str, Any]
WORTH_A_FREE_CUT = 0.5  # of the budget
LEAST_TRIGGER = 40_000  # tokens; the host's own prompt and tools take half of it
HEADROOM = 1.5  # the host ends a turn in which compactions come one after another
READ_AGAIN = (
    "This file has not been read since the conversation was compacted, and what is in view may be "
    "only part of it. Read it again before writing to it."
)


@dataclass
class Mod:
    """What the server knows of the one Claude Code process that started it."""

    calls: dict[str, str]  # the conversation of each call of our tools that is on its way
    main: str | None = None  # the conversation in the terminal
    wanted: dict[str, int | None] = field(default_factory=dict)  # by compact_window, with a budget
    smallest: dict[str, int] = field(default_factory=dict)  # the prompt after the last compaction

    def answer(self, session: Session, event: str, facts: Facts) -> dict[str, Any]:
        if not session.agent:
            self.main = session.live
        history = facts.get("history")
        if history and not session.follow(read_history(history), history["is_tail"]):
            return {"resend": True}
        match event:
            case "hello":
                return {"is_up": True, "compact_at": self._trigger(session)}
            case "prompting":
                return {}
            case "calling":
                self.calls[facts["call"]] = session.live
                return {}
            case "permission":
                return {"allow": session.may(facts["tool"], facts["input"])}
            case "overwriting":
                return {"deny": READ_AGAIN} if session.must_read_again(facts["path"]) else {}
            case "result":
                return {"shorter": session.shorten(facts["result"])}
            case "turn_ended" | "paused":
                return self._between_turns(session, facts.get("tokens") or 0, event == "paused")
            case "compact":
                return self._compact(session, facts)
            case "summarized":
                self.smallest.pop(session.live, None)
                notice = session.keeper.note_host_summary(session.live)
                return {"notice": row("user", notice)} if notice else {}
        raise InputError(f"there is no event {event!r:.60}: run `windowkeeper install claude-code`")

    def _between_turns(self, session: Session, tokens: int, is_cold: bool) -> dict[str, Any]:
        if session.live in self.wanted:
            return {"compact": True}
        budget = session.keeper.config.claude_code.budget_tokens
        if session.agent or not budget or tokens <= WORTH_A_FREE_CUT * budget:
            return {}
        if tokens <= budget and not is_cold:
            return {"watch_cache": True}
        # Nobody asked for this one, so it must not end in the host's summary.
        return {"compact": session.can_compact()}

    def _trigger(self, session: Session) -> int | None:
        """The size of prompt at which the host should compact within a turn."""
        budget = session.keeper.config.claude_code.budget_tokens
        if not budget or session.agent:
            return None
        return max(budget, LEAST_TRIGGER, int(HEADROOM * self.smallest.get(session.live, 0)))

    def _compact(self, session: Session, facts: Facts) -> dict[str, Any]:
        tokens = self.smallest[session.live] = facts.get("tokens") or 0
        record = session.compact(facts.get("focus") or "", self.wanted.pop(session.live, None))
        if record is None:
            reason = "what must stay is over a third of the messages"
            line = f"Stored everything. Claude Code summarises, since {reason}."
            return {"line": line, "compact_at": self._trigger(session)}
        before, after = record.tokens_before, record.tokens_after
        self.smallest[session.live] = tokens - before + after
        rows = rows_of(session.keeper.get_window(session.live).messages)
        return {
            "line": f"Compacted the messages from {before:,} to {after:,} tokens.",
            "compact_at": self._trigger(session),
            "messages": [*rows, *new_turn_after(facts["history"]["messages"])],
            "tokensBefore": before,
            "tokensAfter": after,
        }
