"""The WindowRecord: what one decision did, and what kept it from doing more."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from windowkeeper.window import reasons
from windowkeeper.window.holds import HOLDS
from windowkeeper.window.names import distinct
from windowkeeper.window.pieces import Piece
from windowkeeper.window.policy import Policy
from windowkeeper.window.revision import Revision, first_change
from windowkeeper.window.window import Window

# Some edits follow no policy: one result was admitted, or a host changed its own window.
Occasion = Literal["shorten_result", "host"]
Cause = Policy | Occasion


class Refusal(TypedDict):
    hold: str
    turns: int


@dataclass(frozen=True)
class WindowRecord:
    id: int
    conversation: str
    created_at: str
    strategy: str
    policy: dict[str, Any]
    iteration: int
    budget_tokens: int | None
    measured_tokens: int | None
    tokens_before: int
    tokens_after: int
    chars_before: int
    chars_after: int
    removed_message_count: int
    elided_result_count: int
    dropped_observations: list[str]
    elided_observations: list[str]
    refusals: list[Refusal]
    pinned: list[str]
    stood_down: bool
    cache_tokens_rewritten: int
    summary: dict[str, Any] | None
    note: str | None  # why nothing changed, where the holds do not say
    reason: str | None  # why it acted; None in the records of release 0.1.0


def newly_elided(revision: Revision) -> list[Piece]:
    before, after = revision.before.edits, revision.after.edits
    pieces = revision.after.pieces
    return [p for p in pieces if p.number in after and after[p.number] is not before.get(p.number)]


def shrunk(revision: Revision) -> list[Piece]:
    """Those that it shortened. A cut may also give an earlier excerpt more room."""
    before, after = revision.before.edits, revision.after.edits
    return [
        piece
        for piece in newly_elided(revision)
        if (n := piece.number) not in before or after[n].tokens < before[n].tokens
    ]


def repeated(revision: Revision) -> set[int]:
    """The earlier results that the new edits refer to."""
    return {n for p in newly_elided(revision) for n in revision.after.edits[p.number].sources}


def record_fields(
    revision: Revision, cause: Cause, orphans: list[Piece], call_of: Mapping[int, int]
) -> dict[str, Any]:
    """All but the record's id, conversation and time.

    `orphans` left since the last record. `call_of` has the model call of each `repeated` result.
    """
    before, after = revision.before, revision.after
    elided = shrunk(revision)
    dropped = [*orphans, *(piece for turn in revision.dropped for piece in turn.pieces)]
    dropped.sort(key=lambda piece: piece.number)
    staying = {piece.entry for piece in after.pieces}
    policy = cause.model_dump() if isinstance(cause, Policy) else {}
    refusals = Counter(revision.held.values())
    return {
        "strategy": policy.get("strategy", cause),
        "policy": policy,
        "iteration": before.iteration,
        "budget_tokens": policy.get("budget_tokens"),
        "measured_tokens": before.calibration.reported,
        "tokens_before": before.tokens,
        "tokens_after": after.tokens,
        "chars_before": _chars(before),
        "chars_after": _chars(after),
        "removed_message_count": len({piece.entry for piece in dropped} - staying),
        "elided_result_count": len(elided),
        "dropped_observations": distinct(p.tool for p in dropped if p.part.kind == "result"),
        "elided_observations": distinct(piece.tool for piece in elided),
        "refusals": [{"hold": hold, "turns": refusals[hold]} for hold in HOLDS if refusals[hold]],
        "pinned": revision.pinned,
        "stood_down": revision.stood_down,
        "cache_tokens_rewritten": _rewritten(before, after),
        "summary": revision.summary,
        "note": revision.note,
        "reason": "; ".join(_reasons(revision, cause, bool(orphans), call_of)) or None,
    }


def _reasons(
    revision: Revision, cause: Cause, has_orphans: bool, call_of: Mapping[int, int]
) -> list[str]:
    before, after = revision.before, revision.after
    reason = revision.reason
    if not reason and (folded := newly_elided(revision)):
        reason = reasons.repeats([after.edits[piece.number] for piece in folded], call_of)
    if not reason and isinstance(cause, Policy):
        reason = reasons.over_budget(before, cause)
        if not reason and (revision.dropped or revision.held):
            reason = reasons.many_turns(before, cause)
    return [text for text in (reason, has_orphans and reasons.ORPHANS) if text]


def _chars(window: Window) -> int:
    notices = sum(len(gap.text) for gap in window.gaps)
    return notices + sum(len(window.text_of(piece)) for piece in window.pieces)


def _rewritten(before: Window, after: Window) -> int:
    """Tokens behind the first change that stand where the last prompt's did."""
    change, step = first_change(before, after), before.last_model_piece
    if change is None or step is None:
        return 0
    pieces = [p for p in after.pieces if p.order >= change and p.number < step.turn]
    notices = [gap.tokens for gap in after.gaps if gap.at >= change and gap.at[1] < step.turn]
    return after.size_of(pieces) + sum(notices)
