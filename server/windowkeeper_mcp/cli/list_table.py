"""The table that `windowkeeper list` prints."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import PureWindowsPath

from windowkeeper import Session, counted
from windowkeeper_mcp.cli.fitting import cut, fitted_widths
from windowkeeper_mcp.cli.output import print_table, table_cell

LEAST = {"title": 32}  # cells, for which other columns give way
GIVING_WAY = ("messages", "host", "tokens", "project")  # in this order
LONGEST_PROJECT = 16


def print_sessions(sessions: Sequence[Session], ids: Sequence[str], width: int | None) -> None:
    """The ids are printed as they are given, since they are there to be copied."""
    facts: dict[str, Sequence[object]] = {
        "id": ids,
        "active": [_when(one.active_at) for one in sessions],
        "host": [one.host for one in sessions],
        "project": [_project(one, width) for one in sessions],
        "messages": [one.messages for one in sessions],
        "tokens": [one.tokens for one in sessions],
        "title": [(one.title or "") + _folded(one) for one in sessions],
    }
    columns = {name: list(map(table_cell, values)) for name, values in facts.items()}
    widths = fitted_widths(columns, width, LEAST, GIVING_WAY)
    if "title" in widths:
        columns["title"] = [_title(one, widths["title"]) for one in sessions]
    print_table(list(widths), zip(*(columns[name] for name in widths), strict=True))


def _when(moment: str) -> str:
    then = datetime.fromisoformat(moment)
    age = datetime.now(UTC) - then
    if not timedelta() <= age < timedelta(weeks=1):
        return then.astimezone().date().isoformat()
    if age.days:
        return f"{counted(age.days, 'day')} ago"
    hours, minutes = divmod(age.seconds // 60, 60)
    if hours:
        return f"{hours} h ago"
    return f"{minutes} min ago" if minutes else "just now"


def _project(session: Session, width: int | None) -> str:
    name = table_cell(PureWindowsPath(session.project or "").name)  # which takes either slash
    return name if width is None else cut(name, LONGEST_PROJECT)


def _folded(session: Session) -> str:
    return f" (+{counted(session.subagents, 'subagent')})" if session.subagents else ""


def _title(session: Session, room: int) -> str:
    """The count of subagents is the last to be cut."""
    folded = _folded(session)
    return cut(cut(table_cell(session.title), room - len(folded)) + folded, room)
