"""The two times that something returns to a window: a rewind, and choosing manual thinking."""

from __future__ import annotations

from dataclasses import replace

from windowkeeper.ledger import conversations, losses, messages, windows
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import Connection
from windowkeeper.ledger.store import Store
from windowkeeper.window.holds import open_turn
from windowkeeper.window.pieces import Entry
from windowkeeper.window.policy import Policy
from windowkeeper.window.revision import without_thinking
from windowkeeper.window.turns import is_users_own
from windowkeeper.window.window import Window


def rewind(
    db: Connection, row: Row, window: Window, position: int, coming: list[Entry]
) -> tuple[Row, Window]:
    """Supersedes the messages from `position` on, to make way for those that are `coming`."""
    parts = messages.current_parts(db, row.id)
    first, iteration = messages.supersede(db, row.id, position)
    after = replace(
        window,
        pieces=[piece for piece in window.pieces if piece.number < first],
        edits={number: edit for number, edit in window.edits.items() if number < first},
        gaps=[gap for gap in window.gaps if gap.at[1] < first],
        iteration=iteration,
        pins_blocked_at=None,
    )
    if not any(part.by_model for entry in coming for part in entry.parts):
        # The model is to answer these results afresh, so it must not get what a cut left of them.
        again = {piece.number for piece in after.new_results if piece.number < window.cut_at}
        after = replace(after, edits={n: e for n, e in after.edits.items() if n not in again})
    earlier = [number for number, _, _ in parts if number < first]
    since = earlier[-1] if earlier else first
    needed = [number for number, kind, _ in parts if number >= since and kind != "thinking"]
    asks_anew = any(is_users_own(part) for entry in coming[:1] for part in entry.parts)
    if not asks_anew:
        said = [number for number, kind, _ in parts if kind == "user" and number < first]
        # Manual thinking needs the start of whichever turn is open again.
        needed += earlier if open_turn(window) else said[-1:]
    losses.revoke(db, row.id, first)
    if not window.by_number.keys() >= set(needed) and not any(erased for _, _, erased in parts):
        # What the conversation goes on from had left, so the next compaction must choose again.
        losses.revoke(db, row.id, 0)
        pieces = messages.load_pieces(db, row, earlier)
        after = replace(after, pieces=pieces, edits={}, gaps=[], cut_at=0)
        after = without_thinking(after) if window.format.signs_prefix else after
    window_id = windows.save(db, row.id, row.last_part, window, after)
    return replace(row, total=position, iteration=iteration, window_id=window_id), after


def restore_open_thinking(
    store: Store, row: Row, window: Window, policy: Policy
) -> tuple[Row, Window]:
    """Brings back the open turn's thinking, if an edit took it before `manual` was chosen."""
    if not row.window_id or not open_turn(window.under(policy)):
        return row, window
    with store.writing() as db:
        row = conversations.require(db, row.name)
        window = store.windows.current(db, row).under(policy)
        steps = {piece.turn for turn in open_turn(window) for piece in turn.pieces}
        absent = [
            number
            for number, kind, erased in messages.current_parts(db, row.id)
            if kind == "thinking" and not erased and number not in window.by_number
        ]
        thinking = messages.load_pieces(db, row, absent)
        returning = [piece.number for piece in thinking if piece.turn in steps]
        if not returning:
            return row, window
        # Loaded together, so that the pieces of one message share it.
        pieces = messages.load_pieces(db, row, [*window.by_number, *returning])
        after = replace(window, pieces=pieces)
        window_id = windows.save(db, row.id, row.last_part, window, after)
        return conversations.update(db, row, window_id=window_id, tokens=after.tokens), after
