"""Following a history that changed. What is superseded stays in the ledger."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace

from windowkeeper.errors import NotFoundError
from windowkeeper.formats import format_named
from windowkeeper.ledger import conversations, losses, messages, moves, windows
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import Connection
from windowkeeper.ledger.store import Store
from windowkeeper.step.gaps import recount_gaps
from windowkeeper.step.intake import Incoming
from windowkeeper.window.holds import open_turn
from windowkeeper.window.linker import piece_tokens
from windowkeeper.window.pieces import Entry, Piece
from windowkeeper.window.revision import self_contained, without_thinking
from windowkeeper.window.turns import is_users_own
from windowkeeper.window.window import Window


def has_same_shape(db: Connection, row: Row, position: int, entry: Entry) -> bool:
    """Whether a message would be placed as the stored one was: same turns, calls and results."""

    def shape(entry: Entry) -> list[tuple[object, ...]]:
        return [
            (p.kind, p.name, p.call_id, p.hosted, p.running, bool(p.media), is_users_own(p))
            for p in entry.parts
        ]

    try:
        pieces = messages.pieces_at(db, row, position)
    except NotFoundError:  # it was erased
        return False
    return bool(pieces) and shape(pieces[0].entry) == shape(entry)


def supersede(
    db: Connection,
    row: Row,
    window: Window,
    gone: Sequence[int],
    replacements: Sequence[tuple[Entry, Incoming]],
    is_slide: bool,
) -> tuple[Row, Window]:
    """Sets aside the messages at the positions that are `gone`, and those that are replaced."""
    row, new = _replace(db, row, replacements)
    tokens = messages.supersede(db, row.id, gone)
    row = replace(row, total=row.total - len(gone), history_tokens=row.history_tokens - tokens)
    losses.revoke(db, row.id)
    positions = set(gone)
    pieces = [new.get(p.number, p) for p in window.pieces if p.entry.position not in positions]
    # A message that was changed after its turn had left comes back with that turn.
    absent = {
        p.turn for p in new.values() if p.number not in window.by_number and not p.is_thinking
    }
    if absent:
        parts = messages.current_parts(db, row.id)
        absent |= {part.bond for part in parts if part.turn in absent and part.bond}
        parts = [part for part in parts if absent & {part.turn, part.bond}]
        stays_out = "thinking" if window.format.signs_prefix else None
        wanted = [part.stored_as for part in parts if part.kind != stays_out]
        pieces = messages.load_pieces(db, row, [*wanted, *(p.stored_as for p in pieces)])
    lost = window.by_number.keys() - {piece.number for piece in pieces} | new.keys()
    edits = {number: edit for number, edit in window.edits.items() if number not in lost}
    outdated = {number: lines for number, lines in window.outdated.items() if number not in lost}
    after = replace(
        window, pieces=pieces, edits=self_contained(window, edits, lost), outdated=outdated
    )
    if gone or absent:
        first = min(
            [*gone, *(p.entry.position for p in pieces if p.number not in window.by_number)]
        )
        recounted = recount_gaps(db, row, after, first, is_slide and not absent)
        after = recounted or _whole_again(db, row, after) or after
    return row, after


def ready_to_go_on(
    db: Connection, row: Row, window: Window, coming: Sequence[Entry]
) -> Window | None:
    """After a rewind: brings back what the conversation now goes on from. None if it was erased."""
    parts = [part for entry in coming for part in entry.parts]
    if not any(part.by_model for part in parts):
        # The model is to answer these results afresh, so it must not get what a cut left of them.
        again = {piece.number for piece in window.new_results if piece.number < window.cut_at}
        window = replace(window, edits={n: e for n, e in window.edits.items() if n not in again})
    ends_in_gap = any(window.place_of(gap.at) == len(window.pieces) for gap in window.gaps)
    if ends_in_gap:
        return _whole_again(db, row, window)
    if any(map(is_users_own, parts)) or not row.window_id:
        return window
    stored = messages.current_parts(db, row.id)
    said = [part for part in stored if part.kind == "user"]
    # Manual thinking needs the start of whichever turn is open again.
    needed = stored if open_turn(window) else said[-1:]
    is_there = all(part.number in window.by_number for part in needed)
    return window if is_there else _whole_again(db, row, window)


def switch_format(store: Store, db: Connection, row: Row, name: str) -> tuple[Row, Window]:
    """Sets the history aside with its window, and takes up the one last sent in this format."""
    window, leaving = store.windows.current(db, row), format_named(row.format).name
    windows.save(db, row.id, row.last_part, window, window)
    with moves.masked(db, "windows", "conversation_id = ? AND format IS NULL", [row.id]):
        windows.name_format(db, row.id, leaving)
    losses.revoke(db, row.id, everything=True)
    total, tokens, iteration = messages.switch_format(db, row.id, leaving, name)
    row = replace(row, format=name, total=total, history_tokens=tokens, iteration=iteration)
    row = replace(row, calibration=None)  # another provider counts in other tokens
    earlier = windows.latest_in_format(db, row.id, name) if total else None
    after = store.windows.load(db, row, earlier)
    after = replace(after, archive_lines=window.archive_lines, archive_files=window.archive_files)
    window_id = windows.save(db, row.id, row.last_part, after, after)
    row = replace(row, window_id=window_id, preamble=json.dumps(after.preamble.ids), settled=None)
    row = replace(row, history_version=row.history_version + 1, tokens=after.tokens)
    return conversations.save(db, row), after


def _replace(
    db: Connection, row: Row, replacements: Sequence[tuple[Entry, Incoming]]
) -> tuple[Row, Mapping[int, Piece]]:
    """Each new piece takes over an old one's number, and with it its turn and its call."""
    new: dict[int, Piece] = {}
    for entry, incoming in replacements:
        old = sorted(messages.pieces_at(db, row, entry.position), key=lambda p: p.stored_as)
        pieces = [
            replace(
                piece,
                entry=entry,
                tokens=piece_tokens(entry.parts[piece.index], is_first=not count),
                new_row=row.last_part + 1 + count,
            )
            for count, piece in enumerate(old)
        ]
        growth = sum(piece.tokens for piece in pieces) - sum(piece.tokens for piece in old)
        messages.insert_in_place(db, row.id, incoming.body, incoming.digest, pieces, growth)
        row = replace(
            row, last_part=row.last_part + len(pieces), history_tokens=row.history_tokens + growth
        )
        new |= {piece.number: piece for piece in pieces}
    return row, new


def _whole_again(db: Connection, row: Row, window: Window) -> Window | None:
    """All of the history, for the next compaction to choose from afresh, unless any is erased."""
    parts = messages.current_parts(db, row.id)
    if any(part.is_erased for part in parts):
        return None
    losses.revoke(db, row.id, everything=True)
    pieces = messages.load_pieces(db, row, [part.stored_as for part in parts])
    whole = replace(window, pieces=pieces, edits={}, gaps=[], outdated={}, cut_at=0)
    return without_thinking(whole) if window.format.signs_prefix else whole
