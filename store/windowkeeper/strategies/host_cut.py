"""The cut that stands in for a host's own summary. The host takes back text, calls and results."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from windowkeeper.elide.marker import is_only_markers
from windowkeeper.elide.words import words
from windowkeeper.formats.base import HostText
from windowkeeper.strategies.distill import distill
from windowkeeper.strategies.lighten import without_media
from windowkeeper.window import holds
from windowkeeper.window.pieces import Piece
from windowkeeper.window.policy import Distill
from windowkeeper.window.revision import Revision, revise, without_thinking
from windowkeeper.window.turns import Turn
from windowkeeper.window.window import Window

OPEN_NOTIFICATIONS = 3  # since the last request: one of them may be the task in hand
FILL = 0.6  # of the room; what the model needs may take more


def cut(
    window: Window, policy: Distill, focus: str, can_hand_back: Callable[[Piece], bool]
) -> Revision | None:
    """A window within the budget, or None if that would cost any of the user's words."""
    unfit = {turn for turn in window.turns if not all(map(can_hand_back, turn.pieces))}
    spent = _spent_host_text(window) | _spent_steps(window, policy, focus)
    swept = revise(window, unfit | spent)
    start = _without_media(without_thinking(swept.after))
    made = distill(start, policy, cold=False, focus=focus, fill=FILL) or Revision(start, start)
    step = window.last_model_piece
    after = replace(_without_media(made.after), cut_at=step.turn if step else 0)
    said = [t for t in start.turns if t.speaker == "user" or _host_text(t) == "summary"]
    pieces = [p for turn in [*said, *holds.kept_tool(start, policy)] for p in turn.pieces]
    if after.size > policy.budget_tokens or any(
        p.number not in after.by_number or (not p.part.media and after.text_of(p) != p.part.text)
        for p in pieces
    ):
        return None
    dropped, reason = swept.dropped + made.dropped, "the host compacted its window"
    return replace(made, before=window, after=after, dropped=dropped, reason=reason, note=None)


def has_lost_sight_of(window: Window, path: str) -> bool:
    """Whether a cut has come since the model last read this file, or wrote the whole of it."""
    views = [
        result
        for result in window.pieces
        if (action := window.action_of(result)).read or action.overwrites
        # A command may print only a few lines, and the host does not count it either.
        if not (result.part.is_error or action.is_script)
        if path in action.read + action.changed
    ]
    is_in_view = any(r.number > window.cut_at and r.number not in window.edits for r in views)
    return bool(window.cut_at or views) and not is_in_view


def _spent_host_text(window: Window) -> set[Turn]:
    """What the host wrote and the model has seen. It sends its standing reminders again itself."""
    seen = window.last_model_piece.number if window.last_model_piece else 0
    spent = set()
    notifications: list[Turn] = []
    for turn in window.turns:
        kind = _host_text(turn)
        if turn.speaker == "user":
            notifications = []
        elif kind == "echo":
            spent.add(turn)
        elif turn.speaker == "host" and turn.number < seen and kind not in ("summary", "report"):
            spent.add(turn)
            if kind != "reminder":
                notifications.append(turn)
    return spent - set(notifications[-OPEN_NOTIFICATIONS:])


def _spent_steps(window: Window, policy: Distill, focus: str) -> set[Turn]:
    """Steps of which an earlier cut left no more than a notice can say. They would pile up."""
    held, wanted = holds.held_turns(window, policy), words(focus)

    def is_spent(piece: Piece) -> bool:
        if piece.part.kind == "call":
            return piece.action.purpose in ("look", "read", "run")
        is_cut = piece.number in window.edits and is_only_markers(window.text_of(piece))
        return is_cut and piece.words.isdisjoint(wanted)

    return {t for t in window.turns if t.results and t not in held and all(map(is_spent, t.pieces))}


def _without_media(window: Window) -> Window:
    edits = {p.number: without_media(window, p) for p in window.pieces if p.part.media}
    return replace(window, edits={**window.edits, **edits})


def _host_text(turn: Turn) -> HostText | None:
    return turn.pieces[0].part.host_text
