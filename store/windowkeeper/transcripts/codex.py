"""Codex's rollouts: Responses items, among rows about the interface."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from windowkeeper.hosts import HOSTS
from windowkeeper.transcripts.rows import Row, object_at, objects_at, text_at, time_of
from windowkeeper.transcripts.transcript import Timed, Transcript, of_session

NEVER_SENT = (None, "ghost_snapshot", "other")


def recognises(row: Row) -> bool:
    return row.get("type") in ("session_meta", "response_item") and "payload" in row


def read(rows: Sequence[Row]) -> Transcript:
    """`compacted` rows are passed over: they repeat items that the file has in full."""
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
            identity = (name, text_at(item, "type"), time)
            if not (name and identity in named):
                yield row
            named.add(identity)


def _opens_turn(item: Row) -> bool:
    texts = (text_at(block, "text") or "" for block in objects_at(item, "content"))
    return item.get("role") == "user" and not all(map(HOSTS["codex"].kind_of, texts))
