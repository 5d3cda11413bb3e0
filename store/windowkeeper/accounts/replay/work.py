"""Whether a window still tells the truth about what the model has done and planned."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from windowkeeper.accounts.replay.needs import QUOTED_LINE, shows
from windowkeeper.accounts.replay.views import View
from windowkeeper.calls.action import action_of, file_name
from windowkeeper.formats.base import Part

CallKey = tuple[str | None, str]  # its id and its arguments


class Change(NamedTuple):
    call: CallKey
    tool: str
    things: set[str]  # the names of files, or ids
    replaced: set[str]  # the lines that it removed, and that have not been seen again


class Work:
    """What the model has changed so far, and its latest plan."""

    def __init__(self) -> None:
        self._changes: list[Change] = []
        self.plan: CallKey | None = None

    @property
    def things(self) -> set[str]:
        return {thing for change in self._changes for thing in change.things}

    def add(self, views: Iterable[View]) -> None:
        for view in views:
            for change in self._changes:
                seen_again = [line for line in change.replaced if line in view.readable]
                change.replaced.difference_update(seen_again)
            for call in view.of_kind("call"):
                action = action_of(call.name, call.text)
                if action.purpose == "plan":
                    self.plan = _key(call)
                elif action.purpose == "change":
                    things = set(map(file_name, action.changed or action.subjects[:1]))
                    lines = {line for line in action.removed if len(line) >= QUOTED_LINE}
                    self._changes.append(Change(_key(call), call.name or "", things, lines))

    def untraced(self, window: Sequence[View]) -> set[str]:
        """The things for which it has neither the call, nor a line with both tool and thing."""
        calls = _calls(window)
        lines = [line for view in window for text in view.texts for line in text.split("\n")]
        traced = {thing for c in self._changes if c.call in calls for thing in c.things}
        for tool, thing in {(c.tool, thing) for c in self._changes for thing in c.things - traced}:
            if any(thing in line and shows(line, tool) for line in lines):
                traced.add(thing)
        return self.things - traced

    def is_stale(self, window: Sequence[View]) -> bool:
        """Whether a result shows a line of a file that a call, now out of sight, has replaced."""
        calls = _calls(window)
        arguments = dict(calls)
        return any(
            line in result.text
            for change in self._changes
            if change.call not in calls
            for view in window
            for result in view.of_kind("result")
            if any(thing in arguments.get(result.call_id, "") for thing in change.things)
            for line in change.replaced
        )

    def lacks_plan(self, window: Sequence[View]) -> bool:
        return self.plan is not None and self.plan not in _calls(window)


def _calls(window: Sequence[View]) -> set[CallKey]:
    return {_key(call) for view in window for call in view.of_kind("call")}


def _key(call: Part) -> CallKey:
    return call.call_id, call.text
