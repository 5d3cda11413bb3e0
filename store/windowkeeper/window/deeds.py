"""Deeds: what the calls in dropped turns changed, in the few words that a notice can carry."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from windowkeeper.calls.names import CHANGING
from windowkeeper.calls.shell import FILE_CHANGERS
from windowkeeper.window.names import PLAIN_NAME
from windowkeeper.window.pieces import Piece
from windowkeeper.window.turns import Turn

MOST_THINGS = 100  # in one notice
MOST_MINOR = 6
MOST_IDS = 4  # of one call
SHORT_PATH = 44  # characters

# A few words at most, and no punctuation, so that no sentence rides in on a subject.
_PLAIN_SUBJECT = re.compile(r"(?=.{1,64}$)[\w.@~/\\#+][\w.@~/\\:#+=-]*(?: [\w.@~/\\:#+=-]+){,2}")
_ADDRESS = re.compile(r"(?<=<)[^<>\s]+@[^<>\s]+(?=>$)")
_CHANGING_COMMANDS = CHANGING | FILE_CHANGERS | {"revert", "stash"}

# A script has one exit status, which does not say which of its commands failed.
Outcome = Literal["done", "failed", "in a script that failed"]


class Deed(NamedTuple):
    turn: int
    tool: str
    subject: str  # empty if none is plain
    is_minor: bool  # it may have changed nothing, so only the last few are told
    outcome: Outcome
    times: int  # 0 where that says nothing, as of the edits to a file


def deeds_of(turn: Turn) -> list[Deed]:
    deeds = []
    for call in turn.calls:
        action = call.action
        is_known = action.purpose in ("change", "run", "update task", "delegate")
        if call.tool and PLAIN_NAME.fullmatch(call.tool) and (is_known or action.subjects):
            subjects = _subjects(call)
            has_parts = action.is_script and len(subjects) > 1
            failure: Outcome = "in a script that failed" if has_parts else "failed"
            outcome = "done" if turn.has_succeeded(call) else failure
            times = int(action.purpose == "change" and not action.changed)
            for subject, is_minor in subjects:
                deeds.append(Deed(turn.number, call.tool, subject, is_minor, outcome, times))
    return deeds


def _subjects(call: Piece) -> list[tuple[str, bool]]:
    action = call.action
    own_ids = (call.part.call_id, call.entry.message.get("id"))
    things = [_short(subject) for subject in action.subjects if subject not in own_ids]
    if action.purpose == "update task":
        things = [" ".join(action.subjects)]
    things = list(filter(_PLAIN_SUBJECT.fullmatch, things))
    if len(things) > 1 and not action.changed:  # together they name one thing: an order's item
        ids = [thing for thing in things if " " not in thing][:MOST_IDS] or things[:1]
        things = [" ".join(ids) + (" and others" if len(ids) < len(things) else "")]
    found = [(thing, action.purpose in ("unknown", "delegate")) for thing in things]
    commands = (" ".join(map(_short, command.split())) for command in action.commands)
    found += [
        (command, not _changes(command))
        for command in commands
        if _PLAIN_SUBJECT.fullmatch(command)
    ]
    return found or ([] if action.purpose == "unknown" else [("", action.purpose != "change")])


def _changes(command: str) -> bool:
    return not _CHANGING_COMMANDS.isdisjoint(command.split())


def _short(subject: str) -> str:
    """The end of a long path, and the host of a long address."""
    if address := _ADDRESS.search(subject):
        return address[0]
    if len(subject) <= SHORT_PATH and "]/" not in subject:  # a bracket would end the marker
        return subject
    if "://" in subject:
        return re.split(r"[/?#]", subject.partition("://")[2])[0].rpartition("@")[2]
    *folders, name = re.split(r"[/\\]", subject)
    with_folder = "/".join([*folders[-1:], name])
    is_plain = len(with_folder) <= SHORT_PATH and not re.search(r"[ \]]", with_folder)
    return with_folder if is_plain else name


def merged(deeds: Iterable[Deed]) -> tuple[Deed, ...]:
    """Each once, as it last happened. A success makes up for an earlier failure of the same."""
    latest: dict[tuple[str, str, Outcome], Deed] = {}
    for deed in sorted(deeds, key=lambda deed: deed.turn):
        earlier = latest.pop((deed.tool, deed.subject, deed.outcome), None)
        if deed.subject:
            latest.pop((deed.tool, deed.subject, "failed"), None)
            latest.pop((deed.tool, deed.subject, "in a script that failed"), None)
        if deed.is_minor:  # as of a test run, only the last outcome matters
            latest.pop((deed.tool, deed.subject, "done"), None)
        times = deed.times + (earlier.times if earlier else 0)
        latest[deed.tool, deed.subject, deed.outcome] = deed._replace(times=times)
    # One more than a notice shows, so that it can say there are others.
    return _newest(list(latest.values()), MOST_THINGS + 1, MOST_MINOR + 1)


def _newest(deeds: list[Deed], things: int, minor: int) -> tuple[Deed, ...]:
    kept = set([deed for deed in deeds if not deed.is_minor][::-1][:things])
    kept |= set([deed for deed in deeds if deed.is_minor][::-1][:minor])
    return tuple(deed for deed in deeds if deed in kept)


def told(deeds: tuple[Deed, ...], terse: bool) -> list[str]:
    """The clauses of a notice: `edit: a.py, b.py`, then `failed: edit c.py`."""
    shown = _newest(list(deeds), *((8, 0) if terse else (MOST_THINGS, MOST_MINOR)))
    groups: list[tuple[str, list[Deed]]] = []
    for deed in sorted(shown, key=lambda deed: deed.outcome != "done"):
        _group_for(deed, groups).append(deed)
    clauses = []
    for heading, members in groups:
        listed = ", ".join(filter(None, map(_in_words, members)))
        clauses.append(f"{heading}: {listed}" if listed else heading)
    return [*clauses, "and more"] if clauses and len(shown) < len(deeds) else clauses


def _group_for(deed: Deed, groups: list[tuple[str, list[Deed]]]) -> list[Deed]:
    """Its tool's clause, unless that would put it before an earlier deed to the same thing."""
    own = deed.tool if deed.outcome == "done" else deed.outcome
    for heading, members in reversed(groups):
        if heading == own:
            return members
        if deed.subject and any(other.subject == deed.subject for other in members):
            break
    groups.append((own, []))
    return groups[-1][1]


def _in_words(deed: Deed) -> str:
    if deed.outcome != "done":
        return f"{deed.tool} {deed.subject}".strip()
    return f"{deed.subject} ({deed.times} times)".strip() if deed.times > 1 else deed.subject
