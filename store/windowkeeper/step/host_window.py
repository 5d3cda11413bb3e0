"""Following a window that a host holds, in Anthropic's format, and hands back with our edits in it.

Results are matched by their call's id, and all else by its place in the last window, so an excerpt
or a notice is never stored as an original. Where the host's window parts from ours (it summarised,
or the user went back), the rest of ours is dropped, on record, and the rest of its is stored.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import dropwhile, groupby
from typing import NamedTuple

from windowkeeper.elide.marker import is_only_markers
from windowkeeper.errors import NotFoundError
from windowkeeper.formats import format_named
from windowkeeper.formats.base import Block, Message, content_blocks
from windowkeeper.hosts import Host, host_named
from windowkeeper.ledger.bodies import valid_text
from windowkeeper.ledger.store import Store
from windowkeeper.step.append import append
from windowkeeper.step.batch import Batch, Origin
from windowkeeper.step.compact import carry_out
from windowkeeper.step.inherited import excerpts_among
from windowkeeper.step.intake import take_messages
from windowkeeper.strategies.host_cut import cut, has_lost_sight_of
from windowkeeper.window.mending import NEW_TURN, NO_RESULT
from windowkeeper.window.pieces import Piece
from windowkeeper.window.policy import Distill
from windowkeeper.window.record import WindowRecord
from windowkeeper.window.revision import Revision, revise
from windowkeeper.window.turns import Turn
from windowkeeper.window.window import Window

FORMAT = "anthropic"
MEDIA = ("image", "document")


class Said(NamedTuple):
    role: str
    block: Block


def follow(
    store: Store, name: str, messages: Sequence[Message], is_tail: bool, origin: Origin, now: float
) -> bool:
    """Brings the conversation's window in step with the host's.

    A tail starts at a model step with a stored call. If it does not follow on from there, nothing
    is done and the answer is False.
    """
    window, host = Window(format_named(FORMAT), "", ""), host_named(origin.host)
    with suppress(NotFoundError):
        row, window = store.snapshot(name)
        store.restore_files(row, window)
    ours = {gap.text for gap in window.gaps} | {edit.text for edit in window.edits.values()}
    ours.update(NEW_TURN.values())
    history = [Said(m["role"], block) for m in messages for block in content_blocks(m)]
    history = [said for said in history if not _is_ours(said, ours, window.folder)]
    turns = window.turns
    if is_tail:
        first = next((block["id"] for _, block in history if block["type"] == "tool_use"), None)
        turns = list(dropwhile(lambda t: all(c.part.call_id != first for c in t.calls), turns))
    matched, gone = _align(host, window, turns, history)
    if is_tail and (gone or not matched):
        return False
    if gone:
        numbers = {turn.number for turn in gone}
        note = "the host's window no longer had these turns"
        window = drop_turns(store, name, lambda turn: turn.number in numbers, note, now)
    new = list(_unstored(host, window, history, matched))
    if new or not window.folder:
        _store(store, name, window, new, origin, now)
    return True


def compact(
    store: Store, name: str, policy: Distill, focus: str, now: float
) -> WindowRecord | None:
    plan = partial(cut, policy=policy, focus=focus, can_hand_back=_can_hand_back)
    return carry_out(store, *store.snapshot(name), plan, policy, now)[2]


def can_compact(store: Store, name: str, policy: Distill) -> bool:
    return cut(store.snapshot(name)[1], policy, "", _can_hand_back) is not None


def must_read_again(store: Store, name: str, path: str) -> bool:
    return has_lost_sight_of(store.snapshot(name)[1], path)


def drop_turns(
    store: Store, name: str, is_gone: Callable[[Turn], bool], note: str, now: float
) -> Window:
    """Records that the host let go of turns, which gives them a notice and a file."""

    def plan(window: Window) -> Revision | None:
        turns = set(filter(is_gone, window.turns))
        return replace(revise(window, turns), reason=note, note=note) if turns else None

    return carry_out(store, *store.snapshot(name), plan, "host", now)[1]


def _store(
    store: Store, name: str, window: Window, new: list[Said], origin: Origin, now: float
) -> None:
    """Where a result is our excerpt, the ledger gets its original and the window the excerpt."""
    excerpts = {}
    if window.gaps or not window.pieces:  # else nothing can have come back, or been inherited
        results = [block for _, block in new if block["type"] == "tool_result"]
        excerpts = excerpts_among(store, window.format, results)
    originals = {call: _block_of(excerpt.original) for call, excerpt in excerpts.items()}
    new = [Said(role, originals.get(block.get("tool_use_id", ""), block)) for role, block in new]
    row, window, *_ = append(store, name, Batch(take_messages(_messages(new)), FORMAT, origin), now)

    def plan(window: Window) -> Revision:
        edits = {
            piece.number: excerpts[piece.part.call_id].edit_of(piece, window.folder)
            for piece in window.pieces
            if piece.part.kind == "result" and piece.part.call_id in excerpts
        }
        note = "the host's window had these results as excerpts already"
        return replace(revise(window, edits={**window.edits, **edits}), reason=note, note=note)

    if excerpts:
        carry_out(store, row, window, plan, "host", now)


def _block_of(piece: Piece) -> Block:
    return content_blocks(piece.entry.message)[piece.index]


def _sent(window: Window, piece: Piece) -> Block:
    """A long report in the user's name may have been shortened."""
    block = _block_of(piece)
    return {**block, "text": window.text_of(piece)} if block["type"] == "text" else block


def _can_hand_back(piece: Piece) -> bool:
    """Whether the host can take this back, with markers in place of any pictures."""
    block = _block_of(piece)
    if block["type"] == "tool_result":
        inner = content_blocks(block) if block.get("content") else []
        return all(b["type"] in ("text", *MEDIA) for b in inner)
    if block["type"] in MEDIA:
        return piece.part.editable
    return block["type"] in ("text", "tool_use") or piece.part.kind == "thinking"


def _is_ours(said: Said, ours: set[str], folder: str) -> bool:
    if said.block.get("content") in (NO_RESULT, [{"type": "text", "text": NO_RESULT}]):
        return True
    text = said.block.get("text", "").strip()
    return is_only_markers(text) and (text in ours or (bool(folder) and folder in text))


def _landmark(host: Host, role: str, block: Block) -> tuple[str, str] | None:
    """What tells a block's place. A host moves or repeats the blocks that have none."""
    if block["type"] == "tool_use":
        return "call", block["id"]
    text = valid_text(block.get("text", "")).strip()
    moves = role == "user" and host.kind_of(text) in ("reminder", "relayed", "echo")
    return (role, text) if text and not moves else None


def _align(
    host: Host, window: Window, turns: list[Turn], history: Sequence[Said]
) -> tuple[int, list[Turn]]:
    """How much of the history our window accounts for, and our turns from where they part."""
    theirs = [
        (mark, end) for end, said in enumerate(history, 1) if (mark := _landmark(host, *said))
    ]
    count = 0
    for index, turn in enumerate(turns):
        marks = [_landmark(host, p.entry.message["role"], _sent(window, p)) for p in turn.pieces]
        marks = [mark for mark in marks if mark]
        if marks != [mark for mark, _ in theirs[count : count + len(marks)]]:
            return theirs[count - 1][1] if count else 0, turns[index if count else 0 :]
        count += len(marks)
    return theirs[count - 1][1] if count else 0, []


def _unstored(host: Host, window: Window, history: Sequence[Said], matched: int) -> Iterator[Said]:
    answered = {p.part.call_id for p in window.pieces if p.part.kind == "result"}
    calls = {p.part.call_id for p in window.pieces if p.part.kind == "call"}
    tail = []  # stored, but with no landmark behind it to match it by
    for piece in reversed(window.pieces):
        if _landmark(host, piece.entry.message["role"], block := _sent(window, piece)):
            break
        tail.append(_bare(block))
    for index, said in enumerate(history):
        block = said.block
        if block["type"] == "tool_result":
            if block["tool_use_id"] in calls and block["tool_use_id"] not in answered:
                yield said
        elif index >= matched and _bare(block) not in tail:
            if _landmark(host, *said):
                tail = []
                calls.add(block.get("id"))
            yield said


def _bare(block: Block) -> object:
    return block["text"].strip() if block["type"] == "text" else block


def _messages(new: Sequence[Said]) -> list[Message]:
    """Each text in the user's name is a message, so that the host's can leave without theirs."""
    messages: list[Message] = []
    for (role, are_results), group in groupby(new, lambda s: (s.role, "tool_use_id" in s.block)):
        blocks = [block for _, block in group]
        for content in [blocks] if role == "assistant" or are_results else [[b] for b in blocks]:
            messages.append({"role": role, "content": content})
    return messages
