"""Following a window that a host holds, in Anthropic's format, and hands back with our edits in it.

Results are matched by their call's id, and all else by its place in the last window, so an excerpt
or a notice is never stored as an original. Where the host's window parts from ours (it summarised,
or the user went back), the rest of ours is dropped, on record, and the rest of its is stored.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import dropwhile, groupby
from typing import NamedTuple

from windowkeeper import compacting
from windowkeeper.conversations import WindowKeeper
from windowkeeper.elide.marker import OPENING
from windowkeeper.errors import NotFoundError
from windowkeeper.formats import format_named
from windowkeeper.formats.base import Block, Message
from windowkeeper.inheriting import excerpts_among
from windowkeeper.ledger.bodies import valid_text
from windowkeeper.window.pieces import Piece
from windowkeeper.window.policy import Policy
from windowkeeper.window.revision import Revision, revise
from windowkeeper.window.turns import Turn
from windowkeeper.window.window import Window

FORMAT = "anthropic"
REMINDER = "<system-reminder>"
HOST = Policy(strategy="host")


class Said(NamedTuple):
    role: str
    block: Block


def block_of(piece: Piece) -> Block:
    content = piece.entry.message["content"]
    return {"type": "text", "text": content} if isinstance(content, str) else content[piece.index]


def mirror(
    keeper: WindowKeeper, conversation: str, history: Sequence[Said], is_tail: bool = False
) -> bool:
    """Brings the conversation's window in step with the host's.

    A tail starts at a model step with a stored call. If it does not follow on from there, nothing
    is done and the answer is False.
    """
    window = Window(format_named(FORMAT), "")
    with suppress(NotFoundError):
        window = keeper.store.snapshot(conversation)[1]
    ours = {gap.text for gap in window.gaps} | {edit.text for edit in window.edits.values()}
    history = [said for said in history if not _is_ours(said, ours, window.folder)]
    turns = window.turns
    if is_tail:
        first = next((block["id"] for _, block in history if block["type"] == "tool_use"), None)
        turns = list(dropwhile(lambda t: all(c.part.call_id != first for c in t.calls), turns))
    matched, gone = _align(turns, history)
    if is_tail and (gone or not matched):
        return False
    if gone:
        numbers = {turn.number for turn in gone}
        note = "the host's window no longer had these turns"
        window = drop_turns(keeper, conversation, lambda turn: turn.number in numbers, note)
    new = list(_unstored(window, history, matched))
    if new or not window.folder:
        _store(keeper, conversation, window, new)
    return True


def drop_turns(
    keeper: WindowKeeper, conversation: str, is_gone: Callable[[Turn], bool], note: str
) -> Window:
    """Records that the host let go of turns, which gives them a notice and a file."""

    def plan(window: Window) -> Revision | None:
        turns = set(filter(is_gone, window.turns))
        return replace(revise(window, HOST, turns), note=note) if turns else None

    _record(keeper, conversation, plan)
    return keeper.store.snapshot(conversation)[1]


def _store(keeper: WindowKeeper, conversation: str, window: Window, new: list[Said]) -> None:
    """Where a result is our excerpt, the ledger gets its original and the window the excerpt."""
    excerpts = {}
    if window.gaps or not window.pieces:  # else nothing can have come back, or been inherited
        results = [block for _, block in new if block["type"] == "tool_result"]
        excerpts = excerpts_among(keeper.store, window.format, results)
    originals = {call: block_of(excerpt.original) for call, excerpt in excerpts.items()}
    new = [Said(role, originals.get(block.get("tool_use_id", ""), block)) for role, block in new]
    keeper.append_messages(conversation, _messages(new), format=FORMAT)

    def plan(window: Window) -> Revision:
        edits = {
            piece.number: excerpts[piece.part.call_id].edit_of(piece, window.folder)
            for piece in window.pieces
            if piece.part.kind == "result" and piece.part.call_id in excerpts
        }
        note = "the host's window had these results as excerpts already"
        return replace(revise(window, HOST, edits={**window.edits, **edits}), note=note)

    if excerpts:
        _record(keeper, conversation, plan)


def _record(keeper: WindowKeeper, conversation: str, plan: compacting.Plan) -> None:
    row, window = keeper.store.snapshot(conversation)
    compacting.carry_out(keeper.store, row, window, HOST, plan, keeper.clock())


def _is_ours(said: Said, ours: Collection[str], folder: str) -> bool:
    text = said.block.get("text", "").strip()
    if said.role != "user" or not text.startswith(OPENING):
        return False
    return text in ours or (
        bool(folder) and folder in text and "\n" not in text and text[-1] == "]"
    )


def _landmark(role: str, block: Block) -> tuple[str, str] | None:
    """What tells a block's place. A host moves or repeats the blocks that have none."""
    if block["type"] == "tool_use":
        return "call", block["id"]
    text = valid_text(block.get("text", "")).strip()
    return (role, text) if text and not text.startswith(REMINDER) else None


def _align(turns: list[Turn], history: Sequence[Said]) -> tuple[int, list[Turn]]:
    """How much of the history our window accounts for, and our turns from where they part."""
    theirs = [(mark, end) for end, said in enumerate(history, 1) if (mark := _landmark(*said))]
    count = 0
    for index, turn in enumerate(turns):
        marks = [_landmark(p.entry.message["role"], block_of(p)) for p in turn.pieces]
        marks = [mark for mark in marks if mark]
        if marks != [mark for mark, _ in theirs[count : count + len(marks)]]:
            return theirs[count - 1][1] if count else 0, turns[index if count else 0 :]
        count += len(marks)
    return theirs[count - 1][1] if count else 0, []


def _unstored(window: Window, history: Sequence[Said], matched: int) -> Iterator[Said]:
    answered = {p.part.call_id for p in window.pieces if p.part.kind == "result"}
    calls = {p.part.call_id for p in window.pieces if p.part.kind == "call"}
    tail = []  # stored, but with no landmark behind it to match it by
    for piece in reversed(window.pieces):
        if _landmark("", block := block_of(piece)):
            break
        tail.append(_bare(block))
    for index, said in enumerate(history):
        block = said.block
        if block["type"] == "tool_result":
            if block["tool_use_id"] in calls and block["tool_use_id"] not in answered:
                yield said
        elif index >= matched and _bare(block) not in tail:
            if _landmark(*said):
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
