"""Running our own strategies on a recorded conversation, in a home that is thrown away."""

from __future__ import annotations

import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from windowkeeper.conversations import WindowKeeper
from windowkeeper.formats.base import Message
from windowkeeper.replay.runs import Run
from windowkeeper.replay.scoring import Score, score
from windowkeeper.window.policy import Policy

NAME = "replay"


@contextmanager
def scratch_home() -> Iterator[Path]:
    # Markers spell the home out. Six digits always cost the same tokens, so scores repeat.
    home = Path(tempfile.gettempdir(), f"wk{secrets.randbelow(10**6):06}")
    home.mkdir(0o700)
    try:
        yield home
    finally:
        shutil.rmtree(home)


def trial(run: Run, policy: Policy, budget: int) -> Score:
    """The score of a policy, applied before each model call at the time that the call was made."""
    times = run.times or [0.0] * len(run.views)
    sent, now = 0, 0.0
    with scratch_home() as home, WindowKeeper(home, clock=lambda: now) as keeper:

        def step(new: list[Message]) -> list[Message]:
            nonlocal sent, now
            arrived = times[sent : sent + len(new)]
            sent, now = sent + len(new), arrived[-1]
            keeper.append_messages(NAME, new, format=run.format.name, times=arrived)
            keeper.compact_window(NAME, policy)
            return keeper.get_window(NAME).messages

        return score(run, step, budget)
