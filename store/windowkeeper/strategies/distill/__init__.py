"""`distill`: free edits on arrival, no change between cuts, and cuts that are rare and deep."""

from __future__ import annotations

from dataclasses import replace

from windowkeeper import tuning
from windowkeeper.strategies.arrival import arrival_edits
from windowkeeper.strategies.distill.cut import Cut
from windowkeeper.strategies.distill.floor import FIRM
from windowkeeper.window import holds, reasons
from windowkeeper.window.policy import Distill
from windowkeeper.window.revision import Revision, revise
from windowkeeper.window.turns import Turn
from windowkeeper.window.window import Window


def is_cold(window: Window, policy: Distill, now: float) -> bool:
    """Whether the provider's cache has expired since the last prompt was sent."""
    step = window.last_model_piece
    if policy.cache_ttl_seconds is None or step is None:
        return False
    asked = [piece.entry.created_at for piece in window.pieces if piece.number < step.turn]
    return now - max(asked, default=step.entry.created_at) >= policy.cache_ttl_seconds


def distill(
    window: Window, policy: Distill, cold: bool, focus: str = "", fill: float = 0
) -> Revision | None:
    """`fill` is the share of the room to use, in a window that someone else will go on from."""
    budget = window.calibration.allowance(policy.budget_tokens)
    free = arrival_edits(window)
    arrived = revise(window, edits={**window.edits, **free}) if free else None
    size = arrived.after.size if arrived else window.size
    if size - window.ignored_size <= budget and not cold:
        return arrived
    if unseen := _unseen_turns(window, policy):
        cleared = revise(window, unseen)
        rest = distill(cleared.after, policy, cold, focus, fill) or Revision(window, cleared.after)
        return replace(rest, before=window, dropped=cleared.dropped + rest.dropped)
    cut = Cut(window, policy, budget, focus, fill).make(deep=bool(cold or fill or focus))
    if size <= budget and cut.after.size > tuning.FULLEST * size:
        return arrived
    if cut.after.size >= size:
        note = "no edit would have made the window smaller"
        cut = arrived or Revision(window, window, note=note)
    else:
        step = window.last_model_piece
        cut = replace(cut, after=replace(cut.after, cut_at=step.turn if step else 0))
    staying = cut.after.by_number
    held = {
        t: hold
        for t, hold in holds.held_turns(window, policy).items()
        if t.pieces[-1].number in staying
    }
    pinned = holds.pinned_tools(window, policy, held)
    reason = "the cache was cold" if size <= budget else reasons.near_budget(window, policy)
    return replace(cut, held=held, pinned=pinned, reason=reason)


def _unseen_turns(window: Window, policy: Distill) -> set[Turn]:
    """Those ahead of the provider's own summary. They go first, so that they get no room."""
    ignored = set(window.ignored)
    turns = {turn for turn in window.turns if ignored.issuperset(turn.pieces)}
    return turns and turns - {t for name in FIRM for t in holds.HOLDS[name](window, policy)}
