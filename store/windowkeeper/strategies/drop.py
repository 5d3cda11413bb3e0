"""`sliding_window` and `token_budget`: drop every turn that nothing holds."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from windowkeeper.window import holds
from windowkeeper.window.holds import PINS
from windowkeeper.window.policy import Policy
from windowkeeper.window.revision import Revision, revise
from windowkeeper.window.turns import Turn
from windowkeeper.window.window import Window


def is_over(window: Window, policy: Policy) -> bool:
    """Over the budget, or over one of the provider's other limits."""
    is_over_budget = policy.budget_tokens is not None and window.tokens > policy.budget_tokens
    return is_over_budget or bool(window.exceeded)


def over_limit(window: Window) -> str | None:
    """For a record: the first of the provider's limits that it is over."""
    names = (name.replace("_", " ") for name in window.exceeded)
    return next((f"over the provider's limit on {name}" for name in names), None)


def sliding_window(window: Window, policy: Policy) -> Revision | None:
    spoken = sum(turn.speaker != "system" for turn in window.turns)
    if spoken > policy.keep_recent_turns or is_over(window, policy):
        return drop_unheld(window, policy, lambda turns: revise(window, turns))
    return None


def token_budget(window: Window, policy: Policy) -> Revision | None:
    return sliding_window(window, policy) if is_over(window, policy) else None


def unchanged(window: Window, policy: Policy) -> Revision | None:
    """No edit. If the window is over budget, that goes on record with the holds to blame."""
    if not is_over(window, policy):
        return None
    held = holds.held_turns(window, policy)
    pinned = holds.pinned_tools(window, policy, held)
    return Revision(window, window, held=held, pinned=pinned, reason=over_limit(window))


def drop_unheld(window: Window, policy: Policy, cut: Callable[[set[Turn]], Revision]) -> Revision:
    """Applies `cut` to the turns that nothing holds, unless the window would be no smaller."""
    held, blocked = _holds_in_force(window, policy)
    stood_down = blocked and window.pins_blocked_at not in (None, window.iteration)
    if stood_down:
        held = holds.held_turns(window, policy, without=[PINS])
    loose = set(window.turns) - held.keys()
    revision = cut(loose) if loose else Revision(window, window)
    is_lighter = len(revision.after.exceeded) < len(window.exceeded)
    if revision.after is not window and revision.after.size >= window.size and not is_lighter:
        note = "the edit would not have made the window smaller"
        revision = Revision(window, window, summary=revision.summary, note=note)
    stood_down = stood_down and revision.after is not window
    blocked_at = window.iteration if blocked and not stood_down else None
    return replace(
        revision,
        after=replace(revision.after, pins_blocked_at=blocked_at),
        held=held,
        pinned=holds.pinned_tools(window, policy, held),
        stood_down=stood_down,
        reason=over_limit(window),
    )


def _holds_in_force(window: Window, policy: Policy) -> tuple[dict[Turn, str], bool]:
    """The held turns, and whether the pinned ones alone keep the window over budget."""
    held = holds.held_turns(window, policy)
    if PINS not in held.values() or not is_over(window, policy):
        return held, False
    unpinned = holds.held_turns(window, policy, without=[PINS])
    with_pins, without_pins = (
        is_over(revise(window, set(window.turns) - staying.keys()).after, policy)
        for staying in (held, unpinned)
    )
    return held, with_pins and not without_pins
