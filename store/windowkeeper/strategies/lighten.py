"""Bringing a window within the provider's limits on bytes and images, whatever its tokens."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from windowkeeper.formats.limits import Load, total
from windowkeeper.strategies.distill.floor import FIRM
from windowkeeper.strategies.drop import is_over, over_limit
from windowkeeper.tokens import count_tokens
from windowkeeper.window import holds
from windowkeeper.window.archive import media_markers
from windowkeeper.window.pieces import Edit, Piece
from windowkeeper.window.policy import Policy
from windowkeeper.window.revision import Revision, revise, without_stale_thinking
from windowkeeper.window.turns import Turn
from windowkeeper.window.window import Window

Plan = Callable[[Window], Revision | None]

LOW_WATER = 0.5  # of a limit: each cut costs the cache, so it makes room for many steps


class Stage(NamedTuple):
    """Turns that lose their media, oldest first, if the earlier stages were not enough."""

    turns: list[Turn]
    may_leave: set[Turn]
    share: float  # of a limit, to get down to


def within_limits(window: Window, policy: Policy, plan: Plan) -> Revision | None:
    """Carries out a plan that minds only tokens, and then meets the other limits."""
    revision = plan(window)
    if not (reason := over_limit(revision.after if revision else window)):
        return revision
    revision = revision or Revision(window, window)
    revision = replace(revision, reason=revision.reason or reason)
    lighten = partial(_lightened, policy=policy)
    revision = _then(revision, lighten)
    if not revision.after.exceeded and is_over(revision.after, policy):
        # The marker for a very small picture has more tokens than the picture.
        revision = _then(_then(revision, plan), lighten)
    if still := over_limit(revision.after):
        note = f"what must stay is {still}"
        return replace(revision, note=note, held=holds.held_turns(revision.after, policy))
    return revision


def _then(first: Revision, plan: Plan) -> Revision:
    if (second := plan(first.after)) is None:
        return first
    return replace(first, after=second.after, dropped=first.dropped + second.dropped, note=None)


def _lightened(window: Window, policy: Policy) -> Revision | None:
    """None if nothing is over its limit, or if no cut would be enough."""
    if not window.exceeded:
        return None
    limits, load = window.format.limits, window.load
    edits: dict[int, Edit] = {}
    dropped: set[Turn] = set()

    def weight(piece: Piece) -> Load:
        return piece.load(edits.get(piece.number) or window.edits.get(piece.number))

    def helps(saved: Load, share: float) -> bool:
        over = (name for name in limits.exceeded(load, share) if name in window.exceeded)
        return any(getattr(saved, name) > 0 for name in over)

    for stage in _stages(window, policy):
        if not limits.exceeded(load):
            break
        for turn in (turn for turn in stage.turns if turn not in dropped):
            for piece in (p for p in turn.pieces if p.part.editable and p.part.media):
                edit = without_media(window, piece)
                if helps(saved := weight(piece).minus(piece.load(edit)), stage.share):
                    edits[piece.number], load = edit, load.minus(saved)
            saved = total(map(weight, turn.pieces))
            if turn in stage.may_leave and helps(saved, stage.share):
                dropped.add(turn)
                load = load.minus(saved)
    if limits.exceeded(load):
        return None
    # The text stays, so results that point at it as an earlier copy keep their edits.
    revision = revise(window, dropped)
    staying = {n: edit for n, edit in edits.items() if n in revision.after.by_number}
    after = replace(revision.after, edits={**revision.after.edits, **staying})
    return replace(revision, after=without_stale_thinking(window, after))


def _stages(window: Window, policy: Policy) -> list[Stage]:
    """Old steps, the user's earlier pictures, the newest results, and at last old steps' text."""
    request, new = set(holds.current_request(window, policy)), set(window.new_results)
    firm = {turn for name in (*FIRM, "kept-tool") for turn in holds.HOLDS[name](window, policy)}
    last = holds.recent(window, policy)[-1:]
    turns = [turn for turn in window.turns if turn not in request]
    newest = [turn for turn in turns if turn in last or not new.isdisjoint(turn.results)]
    steps = [turn for turn in turns if turn not in newest and turn.speaker != "user"]
    said = [turn for turn in turns if turn not in newest and turn.speaker == "user"]
    with_fixed_media = set(filter(_has_fixed_media, turns)) - firm
    return [
        Stage(steps, with_fixed_media, LOW_WATER),
        Stage(said, with_fixed_media, LOW_WATER),
        Stage(newest, set(), 1),
        Stage(steps, set(steps) - firm, LOW_WATER),
    ]


def _has_fixed_media(turn: Turn) -> bool:
    return any(p.part.fixed_media or (p.part.media and not p.part.editable) for p in turn.pieces)


def without_media(window: Window, piece: Piece) -> Edit:
    """The piece's text as it is now sent, with a marker for each of its media."""
    old = window.edits.get(piece.number)
    if old and not old.keeps_media:
        return old
    text = "\n".join(filter(None, [window.text_of(piece), *media_markers(piece, window.folder)]))
    tokens = count_tokens(text) + piece.part.unseen_tokens
    return Edit(text, tokens, sources=old.sources if old else frozenset())
