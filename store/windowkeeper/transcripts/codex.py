"""Codex's rollouts: Responses items, among rows about the interface."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from windowkeeper.hosts import HOSTS
from windowkeeper.transcripts.rollouts import follows_a_revert, heading, inherited_rows
from windowkeeper.transcripts.rows import Row, object_at, objects_at, text_at, time_of
from windowkeeper.transcripts.transcript import Timed, Transcript, of_session

NEVER_SENT = (None, "ghost_snapshot", "other")
# `compacted` repeats items that the file has in full.
BOOKKEEPING = re.compile(
    "session_meta|event_msg|compacted|turn_context|world_state|token_usage_record|id_allocation"
    "|dynamic_tools_updated|security_risk_score|inter_agent_communication_metadata"
)


def recognises(row: Row) -> bool:
    return row.get("type") in ("session_meta", "response_item") and "payload" in row


def understands(row: Row) -> bool:
    if row.get("type") == "response_item":
        return text_at(object_at(row, "payload"), "type") not in (None, "other")
    return bool(BOOKKEEPING.fullmatch(text_at(row, "type") or ""))


def read(own: Sequence[Row], path: Path) -> Transcript:
    meta, rows = heading(own), [*inherited_rows(path, own), *own]
    said: list[Timed] = []
    turns: list[int] = []  # where each of the user's turns begins
    for row in _once_each(rows):
        item = object_at(row, "payload")
        match row.get("type"), item:
            case "response_item", _ if item.get("type") not in NEVER_SENT:
                turns += [len(said)] if _opens_turn(item) else []
                said.append((item, time_of(row)))
            case "event_msg", {"type": "thread_rolled_back", "num_turns": int(undone)}:
                if turns and undone > 0:
                    del said[turns[-min(undone, len(turns))] :], turns[-undone:]
    thread, parent = text_at(meta, "id"), _parent_session(meta)
    return of_session(
        said,
        rows,
        format="openai-responses",
        host="codex",
        project=text_at(meta, "cwd"),
        session=parent or thread,
        agent=parent and thread,
        thread=thread,
        is_reverted=follows_a_revert(path),
    )


def _parent_session(meta: Row) -> str | None:
    """For a subagent. Early releases name only the thread that started it."""
    spawn = object_at(object_at(object_at(meta, "source"), "subagent"), "thread_spawn")
    parent = text_at(meta, "parent_thread_id") or text_at(spawn, "parent_thread_id")
    root = text_at(meta, "session_id")
    return root if parent and root not in (None, meta.get("id")) else parent


def _once_each(rows: Sequence[Row]) -> Iterator[Row]:
    """Equal rows within one moment may both be real: a fork gives its parent's rows one time."""
    past: dict[float | None, list[Row]] = {}
    named: set[object] = set()
    for time, group in groupby(rows, time_of):
        moment = [row for row, _ in groupby(group) if not (time and row in past.get(time, []))]
        past.setdefault(time, []).extend(moment)
        for row in moment:
            item = object_at(row, "payload")
            name = text_at(item, "call_id") or text_at(item, "id")
            # An id alone is not enough: a script has several outputs, and some servers reuse ids.
            identity = (time, repr(item)) if name else None
            if identity is None or identity not in named:
                yield row
            named.add(identity)


def _opens_turn(item: Row) -> bool:
    texts = (text_at(block, "text") or "" for block in objects_at(item, "content"))
    return item.get("role") == "user" and not all(map(HOSTS["codex"].kind_of, texts))
