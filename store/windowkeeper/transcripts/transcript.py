"""What a file holds, whichever program wrote it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from windowkeeper.transcripts.rows import Row, time_of

Timed = tuple[Row, float | None]  # a message, and when it was written


@dataclass(frozen=True)
class Transcript:
    messages: list[Any]  # in the provider's format
    format: str | None = None  # None leaves it to the messages
    times: list[float] | None = None  # of each message, in seconds since the epoch
    host: str | None = None
    project: str | None = None
    session: str | None = None
    agent: str | None = None  # set for a subagent of the session
    thread: str | None = None  # the host's own id for it, where a subagent's is unique too
    is_reverted: bool = False  # the file may lack all that the session began with
    subagents: tuple[Transcript, ...] = ()  # those that share the file
    moments: frozenset[float] = frozenset()  # every time in the file, rewound rows' too
    damaged_lines: tuple[int, ...] = ()  # left out, since they are not JSON
    unknown_rows: tuple[str, ...] = ()  # the type of each row that was not understood
    body: Row | None = None  # the request that held the messages


def of_session(said: Sequence[Timed], rows: Iterable[Row], **facts: Any) -> Transcript:
    """A host's session. A message with no time takes that of the one before it."""
    latest = next((time for _, time in said if time is not None), None)
    times = None if latest is None else [latest := time or latest for _, time in said]
    moments = frozenset(time for row in rows if (time := time_of(row)))
    return Transcript([message for message, _ in said], times=times, moments=moments, **facts)
