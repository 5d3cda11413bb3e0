"""A scripted model that works until its window has been cut, and then follows a marker back."""

import re
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from support.chat import lines, spans
from support.dialects import texts
from support.provider_api import Reply

TASK, NEXT_TASK, SUBTASK = "Weigh the crates.", "Weigh the others.", "Count the barrels."
CRATES = [f"crate{n}" for n in range(24)]
BARRELS = ["barrel0", "barrel1"]
REPORT = "There are two barrels."
ITEM = re.compile(r"(?:crate|barrel)\d+-\d{4} weighs \d+ kg")


@dataclass
class Errand:
    """`read` makes a call that reads a file, or one line of it. `delegate` starts a subagent."""

    folder: Path
    read: Callable[..., tuple]
    delegate: Sequence[tuple] = ()
    report: Sequence[tuple] = ()  # the calls by which a subagent must end
    main: list = field(default_factory=list)
    subagent: list = field(default_factory=list)
    read_back: list = field(default_factory=list)

    def __post_init__(self):
        for name in CRATES + BARRELS:
            (self.folder / name).write_text(lines(name, 100))
        self._main_steps, self._subagent_steps = self._work(), self._help()

    def __call__(self, request):
        try:
            return self._answer(request)
        except Exception:  # programs try again after a broken connection, but not after a 400
            return Reply(traceback.format_exc(), status=400)

    def _answer(self, request):
        said = texts(request.messages)
        if "tools" not in request.body and request.messages[0].get("type") != "additional_tools":
            return Reply("A title")
        if TASK in said:
            self.main.append(request)
            return next(self._main_steps)
        assert SUBTASK in said
        self.subagent.append(request)
        return next(self._subagent_steps)

    def _work(self):
        yield from self._read_all(CRATES[:16])
        yield from (Reply(calls=[call]) for call in self.delegate)
        yield from self._follow_a_marker()
        yield from self._read_all(CRATES[16:])
        yield from self._follow_a_marker()

    def _help(self):
        yield from self._read_all(BARRELS)
        yield Reply(REPORT, self.report)

    def _read_all(self, names):
        for pair in zip(names[::2], names[1::2], strict=True):
            yield Reply(calls=[self.read(str(self.folder / name)) for name in pair])

    def _follow_a_marker(self):
        said = texts(self.main[-1].messages)
        path, number, item = next(lost for lost in _behind_markers(said) if lost[2] not in said)
        yield Reply(calls=[self.read(path, number)])
        if item in texts(self.main[-1].messages):
            self.read_back.append(item)
        yield Reply(item)

    def check(self, api, budget, keeper):
        """What must hold after TASK and then NEXT_TASK, whatever program ran them."""
        assert api.faults == []
        assert max(request.tokens for request in api.requests) <= budget
        assert all(request.streams for request in self.main + self.subagent)
        assert len(self.read_back) == 2
        assert NEXT_TASK in texts(self.main[-1].messages)

        names = [listed.conversation for listed in keeper.list_conversations().conversations]
        stored = {name: texts(keeper.export(name)) for name in names}
        (main,) = [name for name, said in stored.items() if "crate0-0050" in said]
        assert all(f"{name}-0050" in stored[main] for name in CRATES)
        assert len(keeper.list_window_records(main).records) >= 2
        if self.delegate:
            assert "barrel1-0050" in texts(self.subagent[-1].messages)
            assert any(REPORT in texts(request.messages) for request in self.main)
            (helper,) = [name for name, said in stored.items() if "barrel0-0050" in said]
            assert helper != main


def _behind_markers(said):
    """Each item that a marker leads to, with its file and line."""
    for span in spans(said):
        if place := re.fullmatch(r"(/.*?)(?::(\d+)(?:-(\d+))?)?", span):
            numbered = list(enumerate(Path(place[1]).read_text().split("\n"), 1))
            first, last = int(place[2] or 1), int(place[3] or place[2] or len(numbered))
            for number, line in numbered[first - 1 : last]:
                if item := ITEM.search(line):
                    yield place[1], number, item[0]
