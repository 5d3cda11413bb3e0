"""Between the host's spelling of a conversation and ours. Pure."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from windowkeeper.errors import InputError
from windowkeeper.formats.base import Block, Part, content_blocks
from windowkeeper.mirroring import REMINDER, Said, block_of
from windowkeeper.window.authorship import is_users_own
from windowkeeper.window.pieces import Piece
from windowkeeper.window.sending import messages_of
from windowkeeper.window.window import Window

MOST_MESSAGES = 4096  # the host shows a mod no more
RELAYED = f"{REMINDER}\nClaude Code wrote this in the user's name:\n"
_REMINDERS = re.compile(rf"{REMINDER}.*?</system-reminder>", re.DOTALL)
_TYPED_MID_TURN = re.compile(
    rf"{REMINDER}\nThe user sent a new message while you were working:\n"
    r"(.*)\n\nThis is how Claude Code surfaces messages .*</system-reminder>\s*",
    re.DOTALL,
)
_MEDIA = ("image", "document")


def read_history(history: Mapping[str, Any]) -> list[Said]:
    """`messages` is what the model is sent, `shown` the texts that the user sees, and `results`
    the text of each result before the host added anything to it."""
    if len(history["messages"]) >= MOST_MESSAGES:
        raise InputError(f"the window has more than the {MOST_MESSAGES} messages that a mod sees")
    shown = "\n".join(history["shown"])
    shown_whole = {text.strip() for text in history["shown"]}
    said: list[Said] = []
    skills: set[str] = set()
    for message in history["messages"]:
        blocks = [b for b in content_blocks(message) if b.get("text", "-").strip()]
        if message["role"] == "assistant":
            said += [Said("assistant", block) for block in blocks]
            skills.update(block["id"] for block in blocks if block.get("name") == "Skill")
            continue
        loads = False  # a skill or a command, whose instructions the user does not see
        for block in _apart(blocks, history["results"]):
            text = block.get("text", "").strip()
            if typed := _TYPED_MID_TURN.fullmatch(text):
                block = _text(typed[1])
            elif _is_untagged(text) and not (loads or text in shown_whole or text in shown):
                block = _text(f"{RELAYED}{text}\n</system-reminder>")
            loads = loads or block.get("tool_use_id") in skills or "<command-message>" in text[:20]
            said.append(Said("user", block))
    return said


def _is_untagged(text: str) -> bool:
    return bool(text) and not text.startswith(REMINDER) and is_users_own(Part("user", text))


def _apart(blocks: list[Block], results: Mapping[str, str]) -> list[Block]:
    """The host folds its reminders, and what the user types during a turn, into the last result."""
    own, rest = [], []
    added: list[Block] = []
    for block in blocks:
        if block["type"] != "tool_result":
            rest.append(block)
        elif (text := results.get(block["tool_use_id"])) is not None:  # else a stand-in for one
            if block.get("content") != text:
                inner = _inside(block)
                sent = "\n".join(b["text"] for b in inner if b["type"] == "text")
                # Only what follows the tool's own text is the host's: a tool can print any tag.
                if found := [r for r in _REMINDERS.findall(_after(text, sent)) if r not in text]:
                    others = [b for b in inner if b["type"] != "text"]
                    content = [*[_text(text)] * bool(text), *others] if others else text
                    block = {**block, "content": content}
                    added += map(_text, found)
            own.append(block)
    return [*own, *added, *rest]


def _after(own: str, sent: str) -> str:
    """What was added to a text. The host may also have trimmed it, or joined its blocks anew."""
    own, sent = own.strip(), sent.strip()
    if sent.startswith(own):
        return sent[len(own) :]
    return "" if "system-reminder" in own else sent


def _text(text: str) -> Block:
    return {"type": "text", "text": text}


def _inside(result: Block) -> list[Block]:
    return content_blocks(result) if result.get("content") else []


def plain_text(result: Block) -> str:
    """A result's text, or nothing if it holds anything else."""
    inner = _inside(result)
    return "\n".join(b["text"] for b in inner) if all(b["type"] == "text" for b in inner) else ""


def fits_a_row(piece: Piece) -> bool:
    """Whether the host can be handed this back, with markers in place of any pictures."""
    block = block_of(piece)
    if block["type"] == "tool_result":
        inner = _inside(block)
        return all(b["type"] == "text" or b["type"] in _MEDIA for b in inner)
    if block["type"] in _MEDIA:
        return piece.part.editable
    return block["type"] in ("text", "tool_use") or piece.part.kind == "thinking"


def row(role: str, text: str = "", **tools: list[dict[str, Any]]) -> dict[str, Any]:
    return {"role": role, "text": text, "toolUses": [], **tools}


def rows_of(window: Window) -> Iterator[dict[str, Any]]:
    """Rows built afresh: with one of the host's own, its hidden reminders would stay for ever."""
    for message in messages_of(window):
        for block in content_blocks(message):
            if block["type"] == "text":
                yield row(message["role"], block["text"])
            elif block["type"] == "tool_use":
                use = {"tool_use_id": block["id"], "tool": block["name"], "input": block["input"]}
                yield row("assistant", toolUses=[use])
            elif block["type"] == "tool_result":
                result = {
                    "tool_use_id": block["tool_use_id"],
                    "text": plain_text(block),
                    "isError": bool(block.get("is_error")),
                }
                yield row("user", toolResults=[result])
