"""What people use instead, each as a manager held to the same budget.

A peer that cannot reach the budget alone is finished by `fit`, which does what hosts do:
drop the oldest turns, then cut the middle out of the newest results.
"""

from __future__ import annotations

from collections.abc import Callable

from windowkeeper.accounts.replay.scoring import Manager
from windowkeeper.accounts.replay.views import View, tokens
from windowkeeper.formats import FORMATS
from windowkeeper.formats.base import Message

CHAT = FORMATS["openai-chat"]


def content(message: Message) -> str:
    return "\n".join(View.of(CHAT, message).texts)


def size(messages: list[Message]) -> int:
    return sum(View.of(CHAT, message).size for message in messages)


def turns(messages: list[Message]) -> list[list[Message]]:
    grouped: list[list[Message]] = []
    for message in messages:
        if message["role"] == "tool" and grouped:
            grouped[-1].append(message)
        else:
            grouped.append([message])
    return grouped


def fit(messages: list[Message], budget: int, depth: float = 1.0) -> list[Message]:
    """Once over budget, drop old agent turns until `depth` of the room for them is used."""
    total = size(messages)
    if total <= budget:
        return messages
    *older, newest = turns(messages)
    said = size([turn[0] for turn in older if turn[0]["role"] != "assistant"])
    kept: list[Message] = []
    for turn in older:
        if turn[0]["role"] == "assistant" and total > said + depth * (budget - said):
            total -= size(turn)
        else:
            kept += turn
    results = [m for m in newest if m["role"] == "tool"]
    if total > budget and results:
        room = max(0, budget - total + sum(tokens(content(m)) for m in results)) // len(results)
        newest = [cut_middle(m, room) if m["role"] == "tool" else m for m in newest]
    return kept + newest


def cut_middle(message: Message, room: int) -> Message:
    text = whole = content(message)
    half = len(whole) // 2
    while tokens(text) > room and half:
        half = int(half * min(0.95, room / tokens(text)))
        text = f"{whole[:half]}\n[truncated]\n{whole[len(whole) - half :]}"
    return {**message, "content": text}


def rewriting(edit: Callable[[list[Message]], list[Message]]) -> Manager:
    """A manager that keeps its edited window and edits it again after each step."""
    window: list[Message] = []

    def step(new: list[Message]) -> list[Message]:
        window[:] = edit(window + new)
        return window

    return step


def viewing(view: Callable[[list[Message]], list[Message]]) -> Manager:
    """A manager that keeps the whole history and derives each window from it."""
    history: list[Message] = []

    def step(new: list[Message]) -> list[Message]:
        history.extend(new)
        return view(history)

    return step


def sliding(budget: int) -> Manager:
    """Drop just enough of the oldest turns, as `trim_messages` does, but keep user messages."""
    return rewriting(lambda window: fit(window, budget))


def halving(budget: int) -> Manager:
    """Drop the older half at once, which keeps the prompt cache warm."""
    return rewriting(lambda window: fit(window, budget, depth=0.5))


def masking(budget: int) -> Manager:
    """Blank all but the last ten results (arXiv 2508.21433), whenever the budget is hit."""

    def edit(window: list[Message]) -> list[Message]:
        if size(window) <= budget:
            return window
        old = [i for i, m in enumerate(window) if m["role"] == "tool"][:-10]
        masked = [{**m, "content": "[omitted]"} if i in old else m for i, m in enumerate(window)]
        return fit(masked, budget)

    return rewriting(edit)


def langchain(budget: int) -> Manager:
    """LangChain's `ClearToolUsesEdit`, with its cleared results kept cleared."""
    from langchain.agents.middleware import ClearToolUsesEdit
    from langchain_core.messages import convert_to_messages

    def edit(window: list[Message]) -> list[Message]:
        total = size(window)
        if total <= budget:
            return window
        bare = [{**m, "content": content(m)} for m in window]
        for message in bare:  # LangChain refuses arguments that are not a JSON object
            message["tool_calls"] = [
                {**c, "function": {**c["function"], "arguments": "{}"}}
                for c in message.get("tool_calls") or []
            ]
        theirs = convert_to_messages(bare)
        ClearToolUsesEdit(trigger=budget).apply(theirs, count_tokens=lambda _: total)
        pairs = zip(window, theirs, strict=True)
        cleared = [{**m, "content": t.content} if m["role"] == "tool" else m for m, t in pairs]
        return fit(cleared, budget)

    return rewriting(edit)


def headroom(budget: int) -> Manager:
    """HeadRoom's `compress` on each new result, without its downloaded text model."""
    from headroom_step import compressed

    window: list[Message] = []

    def step(new: list[Message]) -> list[Message]:
        window[:] = fit(compressed(window, new), budget, depth=0.5)
        return window

    return step


def cliff(budget: int) -> Manager:
    """CliffCompaction's engine, with its threshold converted to its own unit."""
    from cliffcompaction.config import Config
    from cliffcompaction.dialects.openai_chat import DIALECT
    from cliffcompaction.engine import Engine, estimate_tokens

    engine = Engine(Config())

    def view(history: list[Message]) -> list[Message]:
        body = {"messages": list(history)}
        engine.cfg.threshold_tokens = int(0.95 * budget * estimate_tokens(body) / size(history))
        return fit(engine.prepare(body, DIALECT).outgoing_body()["messages"], budget)

    return viewing(view)


PEERS = {p.__name__: p for p in (sliding, halving, masking, langchain, headroom, cliff)}
