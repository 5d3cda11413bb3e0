"""The window as messages, ready to send."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import groupby

from windowkeeper.formats import cache_marks
from windowkeeper.formats.base import Format, Message, content_blocks
from windowkeeper.window.notice import carries_notices
from windowkeeper.window.pieces import Edit, Piece
from windowkeeper.window.window import Gap, Window

Item = Piece | Gap


def messages_of(window: Window, marks_allowed: int = 0) -> list[Message]:
    """Unedited messages are the window's own objects: copy them before handing them out."""
    format = window.format
    items, edits = _items(window)
    if format.system_precedes_model:
        items = _float_system(items)
    messages: list[Message] = []
    last: Item | None = None
    for _, (first, *rest) in groupby(items, lambda i: i.entry if isinstance(i, Piece) else i):
        if isinstance(first, Gap):
            messages.append(format.user_message(first.text))
        else:
            pieces = [first, *(piece for piece in rest if isinstance(piece, Piece))]
            message = _message(format, pieces, edits)
            if isinstance(last, Piece) and _share_a_message(format, last, first):
                key = format.blocks_key
                blocks = content_blocks(messages[-1], key) + content_blocks(message, key)
                message = {**messages.pop(), key: blocks}
            messages.append(message)
        last = rest[-1] if rest else first
    return cache_marks.keep_newest(messages, marks_allowed) if marks_allowed else messages


def _items(window: Window) -> tuple[list[Item], dict[int, Edit]]:
    """What is sent, in order, and the edits with the notices that go inside results."""
    edits = dict(window.edits)
    items: list[Item] = []
    carrier = None
    everything: list[Item] = [*window.pieces, *(gap for gap in window.gaps if gap.text)]
    for item in sorted(everything, key=lambda i: i.at if isinstance(i, Gap) else i.order):
        if isinstance(item, Gap) and item.in_result and carrier:
            old = edits.get(carrier.number) or Edit(carrier.part.text, 0, keeps_media=True)
            text = "\n".join(filter(None, [old.text, item.text]))
            edits[carrier.number] = Edit(text, 0, old.keeps_media)
            continue
        items.append(item)
        if isinstance(item, Piece) and carries_notices(item):
            carrier = item
    return items, edits


def _float_system(items: list[Item]) -> list[Item]:
    """Moves a system message past the gap behind it, to where the model speaks next."""
    placed: list[Item] = []
    waiting: list[Item] = []
    has_begun = False
    for item in items:
        is_system = isinstance(item, Piece) and item.part.kind == "system"
        has_begun = has_begun or not is_system
        if isinstance(item, Piece) and item.by_model:
            placed += waiting
            waiting = []
        (waiting if is_system and has_begun else placed).append(item)
    return placed + waiting


def _share_a_message(format: Format, last: Piece, following: Piece) -> bool:
    """Results of one step that came apart do, and system messages that a gap brought close."""
    if last.part.kind == following.part.kind == "system":
        plain = last.entry.message.keys() == following.entry.message.keys() == {"role", "content"}
        return format.system_precedes_model and plain and following.number > last.number + 1
    is_result = following.part.kind == "result" and not following.part.hosted
    return format.results_share_message and is_result and last.anchor != last.number


def _message(format: Format, pieces: list[Piece], edits: Mapping[int, Edit]) -> Message:
    entry = pieces[0].entry
    message = entry.message
    for piece in pieces:
        if edit := edits.get(piece.number):
            message = format.rewrite(message, piece.index, edit.text, edit.keeps_media)
    indexes = [piece.index for piece in pieces]
    if not format.results_open_message:
        indexes.sort()
    return message if indexes == list(range(len(entry.parts))) else format.select(message, indexes)
