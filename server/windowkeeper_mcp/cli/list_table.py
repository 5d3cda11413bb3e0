"""The table that `windowkeeper list` prints."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import PureWindowsPath

from rich.cells import cell_len, set_cell_size

from windowkeeper import Session, counted
from windowkeeper_mcp.cli.output import print_table, table_cell

LEAST_TITLE = 32  # cells, for which other columns give way
GIVING_WAY = ("messages", "host", "tokens", "project")  # in this order
LONGEST_PROJECT = 16
GAP = 2  # between columns


def print_sessions(sessions: Sequence[Session], ids: Sequence[str], width: int | None) -> None:
    """The ids are printed as they are given, since they are there to be copied."""
    facts: dict[str, Sequence[object]] = {
        "id": ids,
        "active": [_when(one.active_at) for one in sessions],
        "host": [one.host for one in sessions],
        "project": [_project(one, width) for one in sessions],
        "messages": [one.messages for one in sessions],
        "tokens": [one.tokens for one in sessions],
    }
    columns = {name: list(map(table_cell, values)) for name, values in facts.items()}
    columns = {name: cells for name, cells in columns.items() if any(cells)}

    def room() -> int | None:
        used = sum(max(map(cell_len, [name, *cells])) + GAP for name, cells in columns.items())
        return None if width is None else max(len("title"), width - used)

    for name in GIVING_WAY:
        if (room() or LEAST_TITLE) < LEAST_TITLE:
            columns.pop(name, None)
    columns["title"] = [_title(one, room()) for one in sessions]
    print_table(list(columns), zip(*columns.values(), strict=True))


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
    return name if width is None else _cut(name, LONGEST_PROJECT)


def _title(session: Session, room: int | None) -> str:
    title = table_cell(session.title)
    folded = f" (+{counted(session.subagents, 'subagent')})" if session.subagents else ""
    return title + folded if room is None else _cut(_cut(title, room - len(folded)) + folded, room)


def _cut(text: str, cells: int) -> str:
    return (
        text if cell_len(text) <= cells else set_cell_size(text, max(0, cells - 1)).rstrip() + "…"
    )
