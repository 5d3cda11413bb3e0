"""Generated callers who send their whole history, and change it in every way that callers do."""

import re
import tempfile
from copy import deepcopy
from itertools import count
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, note, settings, strategies as st

from support import providers
from support.chat import spans
from support.dialects import DIALECTS, Call, texts
from support.stored import on_disk
from windowkeeper import WindowKeeper

FACT = re.compile(r"fact\d+x\d+")
TURN = re.compile(r"turn\d+x")
COUNT = re.compile(r"\[\.\.\. (\d+) turns?\b")
POLICIES = [
    {"budget_tokens": 700},
    {"budget_tokens": 1500},
    {"budget_tokens": 10**6},
    {"strategy": "token_budget", "budget_tokens": 700, "keep_recent_turns": 2},
    {"strategy": "sliding_window", "keep_recent_turns": 2, "keep_last_tool_results": 0},
    {"strategy": "summarize_oldest", "budget_tokens": 700, "keep_recent_turns": 2},
]


class Caller:
    """Keeps its history as turns, which it spells in whichever format it is sending."""

    def __init__(self, draw, home, dialect, thinking):
        self.draw, self.home, self.dialect, self.thinking = draw, home, dialect, thinking
        self.keeper, self.numbers = self.open(), count(1)
        self.policy = draw(st.sampled_from(POLICIES))
        self.system, self.turns, self.branches, self.spelt = "Be exact.", [], [], {}

    def open(self):
        return WindowKeeper(self.home, summarizer=lambda prompt: "Work was done.")

    def chance(self, one_in):
        return self.draw(st.integers(1, one_in)) == one_in

    def facts(self, lines=1):
        number = next(self.numbers)
        return "\n".join(f"crate fact{number}x{n} weighs {n * 37 % 91} kg" for n in range(lines))

    def said(self, kind):
        return kind, f"turn{next(self.numbers)}x", self.facts(), None

    def messages(self, turn):
        """A turn is spelt once in each format, since its ids must stay the same."""
        if (key := (self.dialect.name, turn)) not in self.spelt:
            self.spelt[key] = self.spell(*turn)
        return self.spelt[key]

    def spell(self, kind, tag, text, signature):
        dialect = self.dialect
        if kind == "user":
            return dialect.user(f"{tag} {text}")
        if dialect.name != "anthropic":
            signature = "sealed"
        if kind == "answer":
            return dialect.step(f"{tag} {text}", [], signature)
        call = Call("look", f"call_{tag}", tag)
        return dialect.step("", [call], signature) + dialect.results([(call, text)])

    def send(self):
        history = [message for turn in self.turns for message in self.messages(turn)]
        request = self.dialect.request(history, self.system, [("look", "Looks.")])
        request |= {"thinking": {"type": self.thinking}}
        untouched, key = deepcopy(request), self.dialect.messages_key
        note(f"send {self.dialect.name} {[turn[:2] for turn in self.turns]}")
        prepared = self.keeper.prepare_request("c", request, **self.policy)
        assert request == untouched
        assert {**prepared.request, key: None} == {**request, key: None}
        window = prepared.request[key]
        self.check(request[key], window, prepared)
        if self.chance(4):
            self.keeper.close()
            self.keeper = self.open()
        again = self.keeper.prepare_request("c", request, **self.policy)
        assert (again.request, again.tokens) == (prepared.request, prepared.tokens)
        assert self.keeper.get_window("c").messages == window
        return window

    def check(self, history, window, prepared):
        mode = "manual" if self.thinking == "enabled" else "prefix_checked"
        assert providers.faults(self.dialect.name, window, mode) == []
        assert self.keeper.export("c") == history
        said, shown = texts(history), texts(window)
        assert set(FACT.findall(shown)) <= set(FACT.findall(said))
        gone = set(TURN.findall(said)) - set(TURN.findall(shown))
        assert sum(map(int, COUNT.findall(shown))) == len(gone)
        readable = shown + "\n".join(map(on_disk, spans(shown)))
        assert set(FACT.findall(said)) <= set(FACT.findall(readable))
        if self.policy.keys() == {"budget_tokens"}:
            assert prepared.fits
        if self.policy.get("budget_tokens") == 10**6 and self.dialect.name != "anthropic":
            assert window == history

    def ask(self, kind, text):
        window = self.send()
        is_anthropic = self.dialect.name == "anthropic"
        signature = providers.sign(window, f"s{next(self.numbers)}") if is_anthropic else None
        self.turns.append((kind, f"turn{next(self.numbers)}x", text, signature))

    def play(self):
        self.turns.append(self.said("user"))
        changes = [self.retime, self.edit, self.delete, self.slide, self.regenerate]
        changes += [self.insert, self.take_branch, self.fall_back]
        for _ in range(self.draw(st.integers(3, 8))):
            for _ in range(self.draw(st.integers(1, 4))):
                self.draw(st.sampled_from([self.work] * 3 + [self.answer]))()
            if self.chance(2):
                self.send()
            self.draw(st.sampled_from(changes))()
        self.send()
        self.keeper.close()

    def work(self):
        self.ask("work", self.facts(self.draw(st.sampled_from([30, 1, 60]))))

    def answer(self):
        self.ask("answer", self.facts())
        self.turns.append(self.said("user"))

    def index_of(self, *kinds):
        indexes = [n for n, turn in enumerate(self.turns) if turn[0] in kinds]
        return self.draw(st.sampled_from(indexes)) if indexes else None

    def retime(self):
        self.system = f"Be exact. It is {next(self.numbers)} o'clock."

    def edit(self):
        index = self.index_of("user", "work")
        kind, tag, _, signature = self.turns[index]
        self.turns[index] = (kind, tag, self.facts(), signature)

    def delete(self):
        if (index := self.index_of("work")) is not None:
            del self.turns[index]

    def slide(self):
        del self.turns[: self.index_of("user")]

    def regenerate(self):
        self.branches.append(list(self.turns))
        del self.turns[self.index_of("user", "work") + 1 :]

    def insert(self):
        self.turns.insert(self.index_of("user"), self.said("user"))

    def take_branch(self):
        if self.branches:
            self.turns = list(self.draw(st.sampled_from(self.branches)))

    def fall_back(self):
        # Under manual thinking, Anthropic refuses a turn that another provider began.
        names = ["openai-chat", "openai-responses", "gemini"]
        names += ["anthropic"] if self.thinking != "enabled" else []
        self.dialect = DIALECTS[self.draw(st.sampled_from(names))]


@pytest.mark.parametrize(
    ("dialect", "thinking"),
    [*((name, "adaptive") for name in list(DIALECTS)[:4]), ("anthropic", "enabled")],
)
@settings(
    max_examples=20,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(data=st.data())
def test_every_request_is_valid_and_says_only_what_its_history_does(dialect, thinking, data):
    with tempfile.TemporaryDirectory() as home:
        Caller(data.draw, Path(home), DIALECTS[dialect], thinking).play()
