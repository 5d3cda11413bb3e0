"""What has a claim on a cut's room before anything is weighed word by word, in order of need."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from windowkeeper import tuning
from windowkeeper.strategies.distill.files import Files
from windowkeeper.strategies.distill.floor import is_report
from windowkeeper.window import holds
from windowkeeper.window.pieces import Piece
from windowkeeper.window.turns import Turn
from windowkeeper.window.window import Window

_DONE = re.compile(r"(?i)\b(?:complete|done|close|delete|cancel)")
_TELLING = re.compile(
    r"(?i)\b(?:root cause|caused by|turns out|found (?:it|the (?:bug|cause|issue|problem))"
    r"|the (?:real )?(?:bug|cause|culprit|issue|problem) (?:is|was)|must not|decided)\b"
)
_ID = re.compile(r"#?(\w*\d[\w-]*)")


class Claim(NamedTuple):
    turn: Turn
    text: Piece | None = None  # what it is kept for, if that is not the model's own message


class Need(NamedTuple):
    share: float  # of the room, at most
    claims: list[Claim]  # the strongest first


def needs(window: Window, files: Files) -> list[Need]:
    steps = [turn for turn in reversed(window.turns) if turn.speaker == "model"]
    results = [(turn, result) for turn in steps for result in reversed(turn.results)]

    def results_of(*purposes: str) -> list[Claim]:
        return [Claim(t, r) for t, r in results if window.action_of(r).purpose in purposes]

    reports = [Claim(turn, turn.pieces[0]) for turn in window.turns if is_report(turn)]
    reports = sorted([*reports, *results_of("delegate")], key=lambda claim: -claim.turn.number)
    latest = steps[: tuning.LATEST_STEPS]
    outcomes = [Claim(t, r) for t, r in results if t in latest and r.tokens <= tuning.SHORT]
    major, minor = tuning.MAJOR_NEED, tuning.MINOR_NEED
    return [
        # What it was told
        Need(major, [*results_of("ask"), *results_of("load")]),
        # What is left
        Need(major, list(_plans(window, results))),
        Need(minor, _latest_failure(window, latest)),
        Need(minor, [Claim(turn) for turn in reversed(holds.answers(window))]),
        Need(minor, reports),
        Need(minor, _findings(steps)),
        # What it is working on
        Need(tuning.EDITS, _edits(files)),
        Need(minor, outcomes),
    ]


def _edits(files: Files) -> list[Claim]:
    """The latest change, and earlier edits. Of a file written whole, a notice says enough."""
    turns = (
        turn
        for age, (call, turn) in enumerate(reversed(files.changes.items()))
        if not age or not (call.action.overwrites or call.action.is_script)
    )
    return [Claim(turn) for turn in dict.fromkeys(turns)]


def _plans(window: Window, results: list[tuple[Turn, Piece]]) -> Iterator[Claim]:
    """Each planning tool's last word, and the tasks that have not been closed."""
    planners: set[str | None] = set()
    closed = {
        deed.subject.split()[0]
        for gap in window.gaps
        for deed in gap.deeds
        if _DONE.search(deed.subject.partition(" ")[2])
    }
    for turn, result in results:
        action = window.action_of(result)
        if result.has_failed(action):
            continue
        if action.purpose == "plan" and result.tool not in planners:
            if action.overwrites:  # or it only amends the one before
                planners.add(result.tool)
            yield Claim(turn)
        elif action.purpose == "update task" and _DONE.search(" ".join(action.subjects[1:])):
            closed.add(action.subjects[0])
        elif action.purpose == "add task":
            task = _ID.search(result.part.text)
            if not (task and task[1] in closed):
                yield Claim(turn, result)


def _latest_failure(window: Window, steps: list[Turn]) -> list[Claim]:
    """Unless the same thing has been done since with success."""
    succeeded = set()
    for turn in steps:
        for result in reversed(turn.results):
            if (call := window.by_number.get(result.call or 0)) is None:
                continue
            aim = (call.tool, call.action.subjects, call.action.commands)
            if turn.has_succeeded(call):
                succeeded.add(aim)
            elif aim not in succeeded:
                return [Claim(turn, result)]
    return []


def _findings(steps: list[Turn]) -> list[Claim]:
    """Steps that give a cause or a warning, and then those that say more than what comes next."""
    prose = {t: [p for p in t.pieces if p.part.kind == "reply"] for t in steps if t.calls}
    telling = [t for t in prose if any(_TELLING.search(p.part.text) for p in prose[t])]
    long = [t for t in prose if sum(p.tokens for p in prose[t]) >= tuning.SHORT]
    return [Claim(turn) for turn in dict.fromkeys([*telling, *long])]
