"""Paged look-ups: conversations, records and lost results."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import get_args

from windowkeeper.errors import InputError
from windowkeeper.ledger import conversations, losses, records
from windowkeeper.ledger.database import Connection, timestamp
from windowkeeper.ledger.losses import Loss
from windowkeeper.recall.titles import titled
from windowkeeper.window.holds import HOLDS
from windowkeeper.window.names import distinct
from windowkeeper.window.policy import STRATEGIES
from windowkeeper.window.record import Occasion, WindowRecord


@dataclass(frozen=True)
class Conversation:
    conversation: str
    title: str | None
    format: str | None
    messages: int
    tokens: int  # of the window
    updated_at: str
    host: str | None
    project: str | None
    session: str | None  # the host's own id
    agent: str | None  # set for a subagent of that session


@dataclass(frozen=True)
class ConversationPage:
    conversations: list[Conversation]
    cursor: str | None


@dataclass(frozen=True)
class RecordPage:
    records: list[WindowRecord]
    cursor: str | None


@dataclass(frozen=True)
class DroppedTools:
    tools: list[str]
    results: list[Loss]  # the newest; the cursor leads to older ones
    cursor: str | None


def listed(row: conversations.Row) -> Conversation:
    facts = (row.title, row.format, row.total, row.tokens, row.updated_at, row.host, row.project)
    return Conversation(row.name, *facts, row.session, row.agent)


def conversation_page(db: Connection, cursor: str | None, limit: int) -> ConversationPage:
    time, _, number = (cursor or "~/0").partition("/")
    rows = conversations.newest(db, limit + 1, (time, _number(number, cursor)))
    cursor = f"{rows[-2].updated_at}/{rows[-2].id}" if len(rows) > limit else None
    return ConversationPage([listed(titled(db, row)) for row in rows[:limit]], cursor)


def record_page(
    db: Connection,
    conversation: str | None,
    cursor: str | None,
    limit: int,
    *,
    tool: str | None,
    strategy: str | None,
    hold: str | None,
    since: str | None,
    until: str | None,
) -> RecordPage:
    if hold is not None and hold not in HOLDS:
        raise InputError(f"hold is {hold!r:.60}; allowed: {', '.join(HOLDS)}")
    if strategy is not None and strategy not in (known := [*STRATEGIES, *get_args(Occasion)]):
        raise InputError(f"strategy is {strategy!r:.60}; allowed: {', '.join(known)}")
    wanted = records.Filter(
        None if conversation is None else conversations.require(db, conversation).id,
        *(tool, strategy, hold, _moment("since", since), _moment("until", until)),
        below=_number(cursor, cursor) if cursor else None,
    )
    found = records.newest(db, wanted, limit + 1)
    return RecordPage(found[:limit], str(found[-2].id) if len(found) > limit else None)


def dropped_tools(
    db: Connection,
    row: conversations.Row,
    folder: str,
    record: int | None,
    cursor: str | None,
    limit: int,
) -> DroppedTools:
    if record is not None:
        records.window_of(db, row, record)
    lost = list(losses.latest(db, row.id, record, folder).values())
    end = min(len(lost), _number(cursor, cursor)) if cursor else len(lost)
    start = max(0, end - limit)
    tools = distinct(result.tool for result in lost)
    return DroppedTools(tools, lost[start:end], str(start) if start else None)


def _number(text: str, cursor: str | None) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise InputError(f"cursor is {cursor!r:.60}; allowed: one from an earlier page")
    return int(text)


def _moment(option: str, text: str | None) -> str | None:
    """A date or time in ISO 8601, in UTC unless it says. `until` a date includes that day."""
    if text is None:
        return None
    try:
        moment = datetime.fromisoformat(text)
        moment += timedelta(days=option == "until" and len(text) <= len("2027-01-31"))
        return timestamp(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    except (ValueError, OverflowError):
        allowed = "a date such as 2027-01-31, or a time such as 2027-01-31T09:30Z"
        raise InputError(f"{option} is {text!r:.60}; allowed: {allowed}") from None
