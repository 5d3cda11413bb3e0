"""Deeds: what the calls in dropped turns changed, in the few words that a notice can carry."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from windowkeeper.calls.names import CHANGING
from windowkeeper.window.names import PLAIN_NAME
from windowkeeper.window.pieces import Piece
from windowkeeper.window.turns import Turn

MOST_THINGS = 100  # in one notice
MOST_MINOR = 6
SHORT_PATH = 44  # characters

# A few words at most, and no punctuation, so that no sentence rides in on a subject.
_PLAIN_SUBJECT = re.compile(r"(?=.{1,64}$)[\w.@~/\\#+][\w.@~/\\:#+=-]*(?: [\w.@~/\\:#+=-]+){,2}")


class Deed(NamedTuple):
    turn: int
    tool: str
    subject: str  # empty if none is plain
    is_minor: bool  # it may have changed nothing, so only the last few are told
    failed: bool


def deeds_of(turn: Turn) -> list[Deed]:
    deeds = []
    for call in turn.calls:
        action = call.action
        is_known = action.purpose in ("change", "run", "update task", "delegate")
        if call.tool and PLAIN_NAME.fullmatch(call.tool) and (is_known or action.subjects):
            failed = not turn.has_succeeded(call)
            for subject, is_minor in _subjects(call):
                deeds.append(Deed(turn.number, call.tool, subject, is_minor, failed))
    return deeds


def _subjects(call: Piece) -> list[tuple[str, bool]]:
    action = call.action
    if action.purpose == "update task":
        things = [" ".join(action.subjects)]
    else:
        own_ids = (call.part.call_id, call.entry.message.get("id"))
        things = [_short(subject) for subject in action.subjects if subject not in own_ids]
    is_minor = action.purpose in ("unknown", "delegate")
    found = [(thing, is_minor) for thing in things if _PLAIN_SUBJECT.fullmatch(thing)]
    commands = (" ".join(map(_short, command.split())) for command in action.commands)
    found += [
        (command, not _changes(command))
        for command in commands
        if _PLAIN_SUBJECT.fullmatch(command)
    ]
    return found or ([] if action.purpose == "unknown" else [("", action.purpose != "change")])


def _changes(command: str) -> bool:
    return any(word in CHANGING or word in ("cp", "mv", "rm") for word in command.split())


def _short(subject: str) -> str:
    """The end of a long path, and the host of a long address."""
    if len(subject) <= SHORT_PATH:
        return subject
    if "://" in subject:
        return re.split(r"[/?#]", subject.partition("://")[2])[0].rpartition("@")[2]
    *folders, name = re.split(r"[/\\]", subject)
    with_folder = "/".join([*folders[-1:], name])
    return with_folder if len(with_folder) <= SHORT_PATH and " " not in with_folder else name


def merged(deeds: Iterable[Deed]) -> tuple[Deed, ...]:
    """Each once, as it last happened. A success makes up for an earlier failure of the same."""
    latest: dict[tuple[str, str, bool], Deed] = {}
    for deed in sorted(deeds, key=lambda deed: deed.turn):
        for failed in {deed.failed, True}:
            latest.pop((deed.tool, deed.subject, failed), None)
        if deed.is_minor:  # as of a test run, only the last outcome matters
            latest.pop((deed.tool, deed.subject, False), None)
        latest[deed.tool, deed.subject, deed.failed] = deed
    # One more than a notice shows, so that it can say there are others.
    return _newest(list(latest.values()), MOST_THINGS + 1, MOST_MINOR + 1)


def _newest(deeds: list[Deed], things: int, minor: int) -> tuple[Deed, ...]:
    kept = set([deed for deed in deeds if not deed.is_minor][::-1][:things])
    kept |= set([deed for deed in deeds if deed.is_minor][::-1][:minor])
    return tuple(deed for deed in deeds if deed in kept)


def told(deeds: tuple[Deed, ...], terse: bool) -> list[str]:
    """The clauses of a notice: `edit: a.py, b.py`, then `failed: edit c.py`."""
    shown = _newest(list(deeds), *((8, 0) if terse else (MOST_THINGS, MOST_MINOR)))
    by_tool: dict[str, list[str]] = {}
    for deed in shown:
        if deed.failed:
            by_tool.setdefault("failed", []).append(f"{deed.tool} {deed.subject}".strip())
        else:
            by_tool.setdefault(deed.tool, []).extend(filter(None, [deed.subject]))
    tools = sorted(by_tool, key=lambda tool: tool == "failed")
    clauses = [f"{tool}: {', '.join(by_tool[tool])}" if by_tool[tool] else tool for tool in tools]
    return [*clauses, "and more"] if clauses and len(shown) < len(deeds) else clauses
