"""The window as messages, ready to send."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import takewhile
from operator import attrgetter

from windowkeeper.formats import cache_marks, citations
from windowkeeper.formats.base import Block, Format, Message, content_blocks
from windowkeeper.window.mending import mended
from windowkeeper.window.pieces import Edit, Piece
from windowkeeper.window.seats import carrier_of
from windowkeeper.window.window import Gap, Window

Item = Piece | Gap


def stored_messages(window: Window, marks: int) -> list[Message]:
    """The system messages and the window. `marks` is the most cache marks seen in one call."""
    messages = [*window.preamble.messages, *messages_of(window)]
    return cache_marks.keep_newest(messages, marks) if marks else messages


def messages_of(window: Window, spelling: Mapping[int, Message] | None = None) -> list[Message]:
    """Unedited messages are the window's own objects: copy them before handing them out.

    `spelling` has, by position, messages that differ from the stored ones in cache marks alone.
    """
    format = window.format
    items, edits = _items(mended(window))
    if format.system_precedes_model:
        items = _float_system(items)
    if format.thinking_needs_output:
        items = _without_cut_off_thinking(items)
    messages: list[Message] = []
    last: Piece | None = None
    last_user = -1  # the index of the latest message with the user's words
    opening: Message | None = None  # for the next user message
    for run in _runs(items):
        if isinstance(run, Gap):
            notice = format.user_message(run.text)
            if run.seat in ("last user", "both users") and run.text:
                messages[last_user] = format.join(messages[last_user], notice)
            if run.seat == "both users":
                opening = messages.pop()
            elif run.seat == "next user":
                opening = format.join(opening, notice) if opening else notice
            elif run.seat in ("own", "reply"):
                messages.append(notice if run.seat == "own" else format.reply_message(run.text))
            last = None
            continue
        message = _message(format, run, edits, spelling or {})
        if last and _share_a_message(format, last, run[0]):
            message = format.merge(messages.pop(), message)
        if any(piece.part.kind == "user" for piece in run):
            message = format.join(opening, message) if opening else message
            opening, last_user = None, len(messages)
        messages.append(message)
        last = run[-1]
    if (window.gaps or edits) and any(piece.part.cites for piece in window.pieces):
        return citations.renumbered(messages, _unedited(window, edits), not window.manual_thinking)
    return messages


def _unedited(window: Window, edits: Mapping[int, Edit]) -> list[Block]:
    """The blocks ahead of the first gap or edit."""
    end = min((window.place_of(gap.at) for gap in window.gaps), default=len(window.pieces))
    pieces = takewhile(lambda piece: piece.number not in edits, window.pieces[:end])
    return [content_blocks(p.entry.message)[p.index] for p in pieces if not p.part.is_setting]


def _items(window: Window) -> tuple[list[Item], dict[int, Edit]]:
    """What is sent, in order, and the edits with the notices that go inside results."""
    edits = dict(window.edits)
    items: list[Item] = []
    start = 0
    for gap in sorted(window.gaps, key=attrgetter("at")):
        if not gap.text and gap.seat != "both users":
            continue
        place = window.place_of(gap.at)
        items += window.pieces[start:place]
        start = place
        if gap.seat == "result" and (carrier := carrier_of(window, gap)):
            old = edits.get(carrier.number) or Edit(carrier.part.text, 0, keeps_media=True)
            text = "\n".join(filter(None, [old.text, gap.text]))
            edits[carrier.number] = Edit(text, 0, old.keeps_media)
        else:
            items.append(replace(gap, seat="own") if gap.seat == "result" else gap)
    return [*items, *window.pieces[start:]], edits


def _runs(items: list[Item]) -> list[list[Piece] | Gap]:
    """The gaps, and between them the neighbouring pieces of each message."""
    runs: list[list[Piece] | Gap] = []
    run: list[Piece] = []
    for item in items:
        if isinstance(item, Gap):
            runs.append(item)
            run = []
        elif run and run[0].entry is item.entry:
            run.append(item)
        else:
            runs.append(run := [item])
    return runs


def _float_system(items: list[Item]) -> list[Item]:
    """Moves a system message past the gap behind it, to where the model speaks next."""
    placed: list[Item] = []
    waiting: list[Piece] = []
    has_begun = False
    for item in items:
        if isinstance(item, Piece) and item.part.kind == "system":
            stays = not has_begun or (item.part.is_setting and not waiting)
            (placed if stays else waiting).append(item)
            continue
        if isinstance(item, Piece) and item.by_model:
            placed += waiting
            waiting = []
        else:  # this clears a reminder, which the model would be shown again if it moved on
            waiting = [piece for piece in waiting if not piece.part.clears]
        placed.append(item)
        has_begun = True
    return [*placed, *waiting]


def _without_cut_off_thinking(items: list[Item]) -> list[Item]:
    """A reply that reached its token limit while thinking has nothing else."""
    kept: list[Item] = []
    has_output = False
    for item in reversed(items):
        if isinstance(item, Gap) or item.part.kind != "thinking":
            has_output = isinstance(item, Piece) and item.by_model
        elif not has_output:
            continue
        kept.append(item)
    return kept[::-1]


def _share_a_message(format: Format, last: Piece, following: Piece) -> bool:
    """Results of one step that came apart do, and system messages that a gap brought close."""
    if format.system_precedes_model and last.part.kind == following.part.kind == "system":
        plain = last.entry.message.keys() == following.entry.message.keys() == {"role", "content"}
        return plain and following.number > last.number + 1
    ends_in_result = format.results_share_message and last.anchor != last.number
    # Words that came with results stay with them: alone, they would open a new turn of thinking.
    parts = following.entry.parts if format.signs_prefix else [following.part]
    return ends_in_result and not following.by_model and any(p.kind == "result" for p in parts)


def _message(
    format: Format, pieces: list[Piece], edits: Mapping[int, Edit], spelling: Mapping[int, Message]
) -> Message:
    entry = pieces[0].entry
    message = spelling.get(entry.position, entry.message)
    if message is not entry.message and _blocks(format, message) != _blocks(format, entry.message):
        message = cache_marks.unmarked(entry.message)  # `discard` has erased some of its blocks
    for piece in pieces:
        if edit := edits.get(piece.number):
            message = format.rewrite(message, piece.index, edit.text, edit.keeps_media)
    if len(entry.parts) == 1:
        return message
    indexes = [piece.index for piece in pieces]
    if not format.results_open_message:
        indexes.sort()
    return message if indexes == list(range(len(entry.parts))) else format.select(message, indexes)


def _blocks(format: Format, message: Message) -> int:
    blocks = message.get(format.blocks_key)
    return len(blocks) if isinstance(blocks, list) else 1
