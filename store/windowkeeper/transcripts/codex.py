"""Codex's rollouts: Responses items, among rows about the interface."""

from __future__ import annotations

from collections.abc import Sequence

from windowkeeper.formats.base import Part
from windowkeeper.transcripts.transcript import (
    Row,
    Timed,
    Transcript,
    object_at,
    objects_at,
    of_session,
    text_at,
    time_of,
)
from windowkeeper.window.authorship import is_users_own

NEVER_SENT = (None, "ghost_snapshot", "other")


def recognises(row: Row) -> bool:
    return row.get("type") in ("session_meta", "response_item") and "payload" in row


def read(rows: Sequence[Row]) -> Transcript:
    """`compacted` rows are passed over: they repeat items that the file has in full."""
    said: list[Timed] = []
    turns: list[int] = []  # where each of the user's turns begins
    for row in rows:
        item = object_at(row, "payload")
        match row.get("type"), item:
            case "response_item", _ if item.get("type") not in NEVER_SENT:
                if said and said[-1] == (item, time_of(row)) and item.keys() & {"id", "call_id"}:
                    continue
                turns += [len(said)] if _opens_turn(item) else []
                said.append((item, time_of(row)))
            case "event_msg", {"type": "thread_rolled_back", "num_turns": int(undone)}:
                if turns and undone > 0:
                    del said[turns[-min(undone, len(turns))] :], turns[-undone:]
    # A fork has its own heading first, and then its parent's.
    meta = next((object_at(r, "payload") for r in rows if r.get("type") == "session_meta"), {})
    return of_session(
        said,
        rows,
        format="openai-responses",
        host="codex",
        project=text_at(meta, "cwd"),
        session=text_at(meta, "id"),
    )


def _opens_turn(item: Row) -> bool:
    texts = (text_at(block, "text") or "" for block in objects_at(item, "content"))
    return item.get("role") == "user" and any(is_users_own(Part("user", text)) for text in texts)
