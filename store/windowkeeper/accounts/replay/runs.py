"""A recorded conversation, divided into its model calls."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from windowkeeper.accounts.replay.needs import needs
from windowkeeper.accounts.replay.views import View
from windowkeeper.formats.base import Format
from windowkeeper.step.intake import read_batch, take_messages
from windowkeeper.transcripts import Transcript

CACHE_SECONDS = 300.0


@dataclass(frozen=True)
class Call:
    new: list[View]  # the messages since the call before, that call's answer included
    answer: list[View]
    needs: set[str]
    cold: bool  # the provider's cache had expired


@dataclass(frozen=True)
class Run:
    format: Format
    views: list[View]
    times: list[float] | None
    host: str | None
    cache_seconds: float

    @classmethod
    def of(cls, transcript: Transcript, cache_seconds: float = CACHE_SECONDS) -> Run:
        format, entries = read_batch(take_messages(transcript.messages), transcript.format)
        views = [View(entry.message, entry.parts) for entry in entries]
        return cls(format, views, transcript.times, transcript.host, cache_seconds)

    @cached_property
    def calls(self) -> list[Call]:
        calls: list[Call] = []
        sent, times = 0, self.times
        for index, (view, needed) in enumerate(zip(self.views, needs(self.views), strict=True)):
            if not (index and view.by_model):
                continue
            if calls and self.format.joins_model_messages and self.views[index - 1].by_model:
                calls[-1].answer.append(view)
                calls[-1].needs.update(needed)
                continue
            # A request goes out when the message before its answer is there.
            pause = times[index - 1] - times[sent - 1] if times and sent else 0
            calls.append(Call(self.views[sent:index], [view], needed, pause >= self.cache_seconds))
            sent = index
        return calls
