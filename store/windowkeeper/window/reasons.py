"""Why a record acted, in words. They quote nothing, so they may outlive what `discard` erases."""

from __future__ import annotations

from collections.abc import Mapping

from windowkeeper.elide.marker import counted
from windowkeeper.elide.unreadable import has_lost_unreadable
from windowkeeper.window.pieces import Edit
from windowkeeper.window.policy import Policy
from windowkeeper.window.window import Window

ORPHANS = "results came without their calls, which no provider accepts"
MOST_CALLS = 3  # named in one reason


def over_budget(window: Window, policy: Policy) -> str | None:
    excess = window.tokens - policy.budget_tokens if policy.budget_tokens else 0
    return f"{excess:,} over budget" if excess > 0 else None


def near_budget(window: Window, policy: Policy) -> str:
    """For a cut that allowed for the doubt in an estimate of the provider's count."""
    spare = (policy.budget_tokens or 0) - window.tokens
    return over_budget(window, policy) or f"{spare:,} under budget, too close for an estimate"


def many_turns(window: Window, policy: Policy) -> str:
    turns = sum(turn.speaker != "system" for turn in window.turns)
    return f"{counted(turns, 'turn')}, and keep_recent_turns is {policy.keep_recent_turns}"


def repeats(edits: list[Edit], call_of: Mapping[int, int]) -> str:
    """`call_of` has the model call that each of the edits' sources is the result of."""
    numbers = sorted({call_of[source] for edit in edits for source in edit.sources})
    if not numbers:
        is_unreadable = any(has_lost_unreadable(edit.text) for edit in edits)
        return "has base64 or overwritten progress" if is_unreadable else "repeats its own lines"
    if len(numbers) == 1:
        return f"repeats the result of call {numbers[0]}"
    *first, last = numbers if len(numbers) <= MOST_CALLS else [*numbers[:MOST_CALLS], "others"]
    return f"repeats the results of calls {', '.join(map(str, first))} and {last}"
