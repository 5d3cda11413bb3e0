"""Bringing a window within the provider's limits on bytes and images, whatever its tokens."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from windowkeeper.formats.limits import Load, total
from windowkeeper.strategies.drop import is_over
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
BRIM = 1.0
FIRM = ("system", "current-request", "unresolved-call", "provider", "kept-tool")


def within_limits(window: Window, policy: Policy, plan: Plan) -> Revision | None:
    """Carries out a plan that minds only tokens, and then meets the other limits."""
    revision = plan(window)
    if not (revision.after if revision else window).exceeded:
        return revision
    revision = _then(revision or Revision(window, window), _lightened, policy)
    if not revision.after.exceeded and is_over(revision.after, policy):
        # The marker for a very small picture has more tokens than the picture.
        revision = _then(revision, lambda after, _: plan(after), policy)
        revision = _then(revision, _lightened, policy)
    if exceeded := revision.after.exceeded:
        note = f"what must stay is over the provider's limit on {exceeded[0].replace('_', ' ')}"
        return replace(revision, note=note, held=holds.held_turns(revision.after, policy))
    return revision


def _then(
    first: Revision, edit: Callable[[Window, Policy], Revision | None], policy: Policy
) -> Revision:
    if (second := edit(first.after, policy)) is None:
        return first
    return replace(first, after=second.after, dropped=first.dropped + second.dropped, note=None)


def _lightened(window: Window, policy: Policy) -> Revision | None:
    """None if nothing is over its limit, or if no cut would be enough."""
    if not (exceeded := window.exceeded):
        return None
    limits, load = window.format.limits, window.load
    edits: dict[int, Edit] = {}
    dropped: set[Turn] = set()

    def weight(piece: Piece) -> Load:
        return piece.load(edits.get(piece.number) or window.edits.get(piece.number))

    def helps(saved: Load, share: float) -> bool:
        return any(getattr(saved, n) > 0 for n in limits.exceeded(load, share) if n in exceeded)

    for going, share in _in_order_of_going(window, policy):
        if isinstance(going, Turn):
            if going not in dropped and helps(saved := total(map(weight, going.pieces)), share):
                dropped.add(going)
                load = load.minus(saved)
        elif not any(going in turn.pieces for turn in dropped):
            edit = _without_media(window, going)
            if helps(saved := weight(going).minus(going.load(edit)), share):
                edits[going.number] = edit
                load = load.minus(saved)
    if limits.exceeded(load):
        return None
    # The text stays, so results that point at it as an earlier copy keep their edits.
    revision = revise(window, dropped)
    staying = {n: edit for n, edit in edits.items() if n in revision.after.by_number}
    after = replace(revision.after, edits={**revision.after.edits, **staying})
    return replace(revision, after=without_stale_thinking(window, after))


def _in_order_of_going(window: Window, policy: Policy) -> Iterator[tuple[Piece | Turn, float]]:
    """Pieces that can lose their media and turns that can leave, with the share to get down to."""
    request, new = set(holds.current_request(window, policy)), set(window.new_results)
    firm = {turn for name in FIRM for turn in holds.HOLDS[name](window, policy)}
    last = {turn for turn in window.turns if not new.isdisjoint(turn.results)}
    last |= set(holds.recent(window, policy)[-1:])
    old = [turn for turn in window.turns if turn not in request | last]
    steps = [turn for turn in old if turn.speaker != "user"]
    said = [turn for turn in old if turn.speaker == "user"]
    for turn in steps:
        yield from ((piece, LOW_WATER) for piece in _with_media(turn))
        if turn not in firm and _has_fixed_media(turn):
            yield turn, LOW_WATER
    yield from ((piece, BRIM) for turn in said for piece in _with_media(turn))
    yield from ((turn, BRIM) for turn in said if turn not in firm and _has_fixed_media(turn))
    for turn in window.turns:
        if turn in last - request:
            yield from ((piece, BRIM) for piece in _with_media(turn))
    yield from ((turn, BRIM) for turn in steps if turn not in firm)


def _with_media(turn: Turn) -> list[Piece]:
    return [piece for piece in turn.pieces if piece.part.editable and piece.part.media]


def _has_fixed_media(turn: Turn) -> bool:
    return any(p.part.fixed_media or (p.part.media and not p.part.editable) for p in turn.pieces)


def _without_media(window: Window, piece: Piece) -> Edit:
    old = window.edits.get(piece.number)
    if old and not old.keeps_media:
        return old
    text = "\n".join(filter(None, [window.text_of(piece), *media_markers(piece, window.folder)]))
    tokens = count_tokens(text) + piece.part.unseen_tokens
    return Edit(text, tokens, sources=old.sources if old else frozenset())
