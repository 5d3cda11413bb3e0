"""The window as messages, ready to send."""

from __future__ import annotations

from itertools import groupby

from windowkeeper.formats import cache_marks
from windowkeeper.formats.base import Message
from windowkeeper.window.pieces import Edit, Piece
from windowkeeper.window.window import Gap, Window


def messages_of(window: Window, marks_allowed: int = 0) -> list[Message]:
    """Unedited messages are the window's own objects: copy them before handing them out."""
    edits = dict(window.edits)
    items: list[Piece | Gap] = []
    for item in _in_order(window):
        before = items[-1] if items else None
        if isinstance(item, Gap) and item.in_result and isinstance(before, Piece):
            old = edits.get(before.number) or Edit(before.part.text, 0, keeps_media=True)
            edits[before.number] = Edit(f"{old.text}\n{item.text}", 0, old.keeps_media)
        else:
            items.append(item)
    if window.format.system_precedes_model:
        items = _float_system(items)
    messages: list[Message] = []
    ends_in_result = False
    for _, group in groupby(items, lambda item: item.entry if isinstance(item, Piece) else item):
        first, *rest = group
        if isinstance(first, Gap):
            messages.append(window.format.user_message(first.text))
            ends_in_result = False
            continue
        pieces = [first, *(piece for piece in rest if isinstance(piece, Piece))]
        message = _message(window, pieces, edits)
        if ends_in_result and window.format.results_share_message and _is_reply_to_call(first):
            key = window.format.blocks_key
            messages[-1] = {**messages[-1], key: [*messages[-1][key], *message[key]]}
        else:
            messages.append(message)
        ends_in_result = pieces[-1].anchor != pieces[-1].number
    return cache_marks.keep_newest(messages, marks_allowed) if marks_allowed else messages


def _in_order(window: Window) -> list[Piece | Gap]:
    items: list[Piece | Gap] = [*window.pieces, *(gap for gap in window.gaps if gap.text)]
    return sorted(items, key=lambda item: item.at if isinstance(item, Gap) else item.order)


def _is_reply_to_call(piece: Piece) -> bool:
    return piece.part.kind == "result" and not piece.part.hosted


def _float_system(items: list[Piece | Gap]) -> list[Piece | Gap]:
    """Moves a system message past the gap behind it, to where the model speaks next."""
    placed: list[Piece | Gap] = []
    waiting: list[Piece | Gap] = []
    for item in items:
        if isinstance(item, Piece) and item.part.kind == "system" and placed:
            waiting.append(item)
            continue
        if isinstance(item, Piece) and item.by_model:
            placed += waiting
            waiting = []
        placed.append(item)
    return placed + waiting


def _message(window: Window, pieces: list[Piece], edits: dict[int, Edit]) -> Message:
    entry = pieces[0].entry
    message = entry.message
    for piece in pieces:
        if edit := edits.get(piece.number):
            message = window.format.rewrite(message, piece.index, edit.text, edit.keeps_media)
    indexes = [piece.index for piece in pieces]
    whole = indexes == list(range(len(entry.parts)))
    return message if whole else window.format.select(message, indexes)
