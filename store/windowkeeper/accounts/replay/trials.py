"""Running our own strategies on a recorded conversation, in a home that is thrown away."""

from __future__ import annotations

import secrets
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from windowkeeper.accounts.replay.runs import CACHE_SECONDS, Run
from windowkeeper.accounts.replay.scoring import Score, score, unmanaged
from windowkeeper.errors import PolicyError
from windowkeeper.formats.base import Message
from windowkeeper.ledger.store import Store
from windowkeeper.options import Count, Options, Seconds
from windowkeeper.step.append import append
from windowkeeper.step.batch import Batch, Origin
from windowkeeper.step.compact import compact
from windowkeeper.step.intake import take_messages
from windowkeeper.transcripts import Transcript
from windowkeeper.window.outgoing import stored_messages
from windowkeeper.window.policy import Policy, build_policy

REPLAYED = ("distill", "sliding_window", "token_budget")  # a summary would need a model


class Timing(Options):
    budget_tokens: Count  # what every strategy is scored against
    cache_ttl_seconds: Seconds = CACHE_SECONDS


class Replay:
    """What each strategy, or the one that is named, would have cost and lost on some sessions."""

    def __init__(self, door: str, options: Mapping[str, Any], defaults: Mapping[str, Any]) -> None:
        named = options.get("strategy")
        if named is not None and named not in REPLAYED:
            allowed = f"{', '.join(REPLAYED)}, which call no model"
            raise PolicyError(door, [f"strategy is {named!r:.60}; allowed: {allowed}"])
        known = {**defaults, **{key: value for key, value in options.items() if value is not None}}
        timing = {key: known[key] for key in known.keys() & Timing.model_fields}
        self.timing = Timing.checked(door, timing)
        known.setdefault("keep_recent_turns", Policy.model_fields["keep_recent_turns"].default)
        self._policies = {
            name: build_policy(door, {"strategy": name}, defaults=known)
            for name in ([named] if named else REPLAYED)
        }
        self.sessions, self.scores = 0, {name: Score() for name in ("none", *self._policies)}

    def add(self, transcript: Transcript) -> None:
        budget, pause = self.timing.budget_tokens, self.timing.cache_ttl_seconds
        for run in [Run.of(one, pause) for one in (transcript, *transcript.subagents)]:
            if run.calls:
                self.sessions += 1
                self.scores["none"] += unmanaged(run, budget)
                for name, policy in self._policies.items():
                    self.scores[name] += trial(run, policy, budget)

    @property
    def recommended(self) -> str:
        """Of the strategies that would have saved money, the one that fails the model least."""
        whole = self.scores["none"]
        saving = {name: one for name, one in self.scores.items() if one.bill < whole.bill}
        if not whole.over or not saving:
            return "none"
        return min(saving, key=lambda name: (_failures(saving[name]), saving[name].bill))


def _failures(score: Score) -> int:
    return score.blind + score.stale + score.unplanned + score.over + score.unheard + score.invalid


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
    sent = 0
    with scratch_home() as home, closing(Store(home)) as store:

        def step(new: list[Message]) -> list[Message]:
            nonlocal sent
            arrived, sent = times[sent : sent + len(new)], sent + len(new)
            batch = Batch(take_messages(new), run.format.name, Origin(run.host), times=arrived)
            row, window, *_ = append(store, "replay", batch, arrived[-1])
            row, window, _ = compact(store, row, window, policy, arrived[-1])
            return stored_messages(window, row.marks)

        return score(run, step, budget)
