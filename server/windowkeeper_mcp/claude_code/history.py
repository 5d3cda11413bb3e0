"""Between the host's spelling of a conversation and ours. Pure."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from windowkeeper import HOSTS, NEW_TURN, RELAYED, InputError, content_blocks, is_only_markers
from windowkeeper_mcp.claude_code.names import HOST

Json = dict[str, Any]

MOST_MESSAGES = 4096  # the host shows a mod no more
REMINDER = "<system-reminder>"
_REMINDERS = re.compile(rf"{REMINDER}.*?</system-reminder>", re.DOTALL)
_TYPED_MID_TURN = re.compile(
    rf"{REMINDER}\nThe user sent a new message while you were working:\n"
    r"(.*)\n\nThis is how Claude Code surfaces messages .*</system-reminder>\s*",
    re.DOTALL,
)


def read_history(history: Mapping[str, Any]) -> list[Json]:
    """`messages` is what the model is sent, `shown` the texts that the user sees, and `results`
    the text of each result before the host added anything to it."""
    if len(history["messages"]) >= MOST_MESSAGES:
        raise InputError(f"the window has more than the {MOST_MESSAGES} messages that a mod sees")
    shown = "\n".join(history["shown"])
    shown_whole = {text.strip() for text in history["shown"]}
    said: list[Json] = []
    skills: set[str] = set()
    for message in history["messages"]:
        blocks = [b for b in content_blocks(message) if b.get("text", "-").strip()]
        if message["role"] == "assistant":
            said.append({"role": "assistant", "content": blocks})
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
            said.append({"role": "user", "content": [block]})
    return said


def _is_untagged(text: str) -> bool:
    is_known = text.startswith(REMINDER) or HOSTS[HOST].kind_of(text) or is_only_markers(text)
    return bool(text) and not is_known


def _apart(blocks: list[Json], results: Mapping[str, str]) -> list[Json]:
    """The host folds its reminders, and what the user types during a turn, into the last result."""
    own, rest = [], []
    added: list[Json] = []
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


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _inside(result: Json) -> list[Json]:
    return content_blocks(result) if result.get("content") else []


def plain_text(result: Json) -> str:
    """A result's text, or nothing if it holds anything else."""
    inner = _inside(result)
    return "\n".join(b["text"] for b in inner) if all(b["type"] == "text" for b in inner) else ""


def row(role: str, text: str = "", **tools: list[Json]) -> Json:
    return {"role": role, "text": text, "toolUses": [], **tools}


def new_turn_after(messages: list[Json]) -> list[Json]:
    """Rows that end the model's turn, if it is in the middle of one that has thinking.

    Our rows have no thinking, and under manual thinking an open turn must begin with some.
    """
    has_thought = awaits_model = False
    for message in messages:
        kinds = {block["type"] for block in content_blocks(message)}
        if message["role"] == "assistant":
            has_thought = has_thought or bool(kinds & {"thinking", "redacted_thinking"})
            awaits_model = False
        elif message["role"] == "user":
            awaits_model = "tool_result" in kinds
            has_thought = has_thought and awaits_model
    return [row(*said) for said in NEW_TURN.items()] if has_thought and awaits_model else []


def rows_of(messages: list[Json]) -> Iterator[Json]:
    """Rows built afresh: with one of the host's own, its hidden reminders would stay for ever."""
    for message in messages:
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
