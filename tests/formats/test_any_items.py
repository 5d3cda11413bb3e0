"""Generated runs with the items that each provider alone has, and the rules that come with them."""

import tempfile
from itertools import count

import pytest
from hypothesis import HealthCheck, given, note, settings, strategies as st

from support import providers
from support.chat import lines
from support.dialects import DIALECTS, Blocks, Call, png, texts
from windowkeeper import WindowKeeper

POLICIES = [
    {"budget_tokens": 2500},
    {"budget_tokens": 900},
    {"budget_tokens": 10**6},
    {"strategy": "sliding_window", "keep_recent_turns": 1, "keep_last_tool_results": 0},
    {"strategy": "sliding_window", "keep_recent_turns": 3},
    {"strategy": "summarize_oldest", "budget_tokens": 900, "keep_recent_turns": 2},
]


class Run:
    """An agent that sends its whole history, and a model that answers the window."""

    def __init__(self, draw, home, dialect, thinking):
        self.draw, self.home, self.dialect, self.thinking = draw, home, dialect, thinking
        self.keeper, self.policy = self.open(), self.pick(*POLICIES)
        self.history, self.numbers = dialect.user("Go."), count(1)
        self.tools, self.must_stay, self.has_many_images = ["look"], [], False

    def open(self):
        return WindowKeeper(self.home, summarizer=lambda prompt: "Work was done.")

    def pick(self, *choices):
        return self.draw(st.sampled_from(choices))

    def name(self, prefix):
        return f"{prefix}{next(self.numbers)}x"

    def text(self):
        return lines(self.name("t"), self.pick(40, 1))

    def send(self):
        request = self.dialect.request(self.history) | {"thinking": {"type": self.thinking}}
        options = {"format": self.dialect.name, **self.policy}
        prepared = self.keeper.prepare_request("c", request, **options)
        window = prepared.request[self.dialect.messages_key]
        self.check(window, prepared.fits)
        if self.pick(False, False, False, True):
            self.keeper.close()
            self.keeper = self.open()
            again = self.keeper.prepare_request("c", request, **options)
            assert (again.request, again.tokens) == (prepared.request, prepared.tokens)
        return window

    def check(self, window, fits):
        mode = "manual" if self.thinking == "enabled" else "prefix_checked"
        faults = providers.faults(self.dialect.name, window, mode)
        assert [fault for fault in faults if fits or "images" not in fault] == []
        assert all(word in texts(window) for word in self.must_stay)
        if self.dialect.name == "anthropic":
            assert providers.reminders_shown(window) == providers.reminders_shown(self.history)
        if self.policy.get("budget_tokens") == 10**6:
            assert fits and (window == self.history or self.has_many_images)

    def step(self, text="", calls=(), window=None):
        window, signature = window or self.send(), self.name("s")
        if self.dialect.name == "anthropic":
            thinks = providers.opens_a_turn(window) or self.pick(True, False)
            signature = thinks and providers.sign(window, signature)
        self.history += self.dialect.step(text, calls, signature)

    def call(self, tool=None):
        call = Call(tool or self.pick(*self.tools), self.name("c"))
        self.step("", [call])
        return call

    def exchange(self, output):
        call = self.call()
        self.history += self.dialect.results([(call, output)])

    def play(self):
        for _ in range(self.draw(st.integers(4, 12))):
            episode = self.pick(Run.work, Run.answer, *self.episodes)
            note(episode.__name__)
            episode(self)
        self.send()
        self.keeper.close()

    def work(self):
        self.exchange(self.text())

    def answer(self):
        self.step(self.text())
        self.history += self.dialect.user(self.name("Now "))


class AnthropicRun(Run):
    def remind(self):
        self.history += self.dialect.reminder(self.name("Mind "))
        self.pick(self.work, self.answer)()

    def instruct(self):
        self.must_stay.append(rule := self.name("rule"))
        self.history += self.dialect.system(rule)
        self.work()

    def change_effort(self):
        self.step(self.text())
        self.must_stay.append(level := self.name("level"))
        self.history += self.dialect.effort(level) + self.dialect.user(self.name("Now "))

    def load_tool(self):
        self.exchange(self.dialect.load_tool(tool := self.name(providers.DEFERRED)))
        self.tools.insert(0, tool)

    def lend_tool(self):
        self.history += self.dialect.tool_change("addition", "deferred_lent")
        call = self.call("deferred_lent")
        self.history += self.dialect.results([(call, self.text())])
        self.history += self.dialect.tool_change("removal", "deferred_lent")
        self.work()

    def find_source(self):
        kind, title = self.pick("text", "pdf", "search_result"), self.pick(None, self.name("On "))
        source = self.dialect.source(kind, self.name("It says "), title)
        if self.pick(True, False):
            self.exchange([source])
        else:
            self.step(self.text())
            self.history += self.dialect.user([source, {"type": "text", "text": "Read it."}])

    def cite(self):
        self.find_source()
        window = self.send()
        self.step("As it says.", window=window)
        self.history[-1]["content"][-1]["citations"] = [
            self.dialect.citation(source, index)
            for kind in ("document", "search_result")
            for index, source in enumerate(providers.sources(window, kind))
        ]
        self.history += self.dialect.user(self.name("Now "))

    def take_pictures(self):
        self.has_many_images = True
        pictures = self.pick([png(8, 8)] * 60, [png(8, 8)] * 12, [png(2001, 1)], [png(8001, 1)])
        self.exchange(Blocks(tuple(pictures)))

    episodes = (remind, instruct, change_effort, load_tool, lend_tool, find_source, cite, cite)
    episodes += (take_pictures,)


class ResponsesRun(Run):
    def load_tool(self):
        self.send()
        self.history += self.dialect.load_tool(tool := self.name(providers.DEFERRED))
        self.tools.insert(0, tool)

    def get_task(self):
        self.step(self.text())
        self.must_stay[1:] = [task := self.name("Port ")]
        self.history += self.pick(self.dialect.task, self.dialect.agent_message)(task)

    def refer_to_calls(self):
        self.send()
        calls = [Call("look", self.name("c")) for _ in range(self.pick(1, 2))]
        thought = [self.name("rs_")] * self.pick(0, 1)
        self.history += self.dialect.references(*thought, *(f"fc_{call.id}" for call in calls))
        self.history += self.dialect.results([(call, self.text()) for call in calls])

    def refer_to_output(self):
        call = self.call()
        self.history += self.dialect.references(f"fco_{call.id}")

    def use_computer(self):
        self.send()
        self.history += self.dialect.screenshot(png(64, 64))

    def run_script(self):
        self.send()
        *started, last = self.dialect.script(self.text(), self.text(), self.text())
        self.history += started
        if self.pick(False, True):
            self.work()
        self.history.append(last)

    def compact_remotely(self):
        self.history.append({"type": "compaction_trigger"})
        self.send()
        self.history.pop()

    episodes = (load_tool, get_task, refer_to_calls, refer_to_output, use_computer)
    episodes += (run_script, compact_remotely)


class GeminiRun(Run):
    def use_computer(self):
        call = self.call(self.pick(*providers.COMPUTER_USE))
        response = dict.fromkeys(sorted(providers.COMPUTER_USE[call.tool]), self.name("https://"))
        response |= self.pick({}, {"page": self.text()}, {"output": self.text(), "note": "Slow."})
        self.history += self.dialect.responded(call, response, self.pick(png(8, 8), None))

    def attach(self):
        call = self.call()
        self.history += self.dialect.responded(call, {"image": {"$ref": "shot"}}, png(8, 8))

    episodes = (use_computer, attach)


@pytest.mark.parametrize(
    ("run", "dialect", "thinking"),
    [
        (AnthropicRun, "anthropic", "adaptive"),
        (AnthropicRun, "anthropic", "enabled"),
        (ResponsesRun, "openai-responses", "adaptive"),
        (GeminiRun, "gemini-snake-case", "adaptive"),
    ],
)
@settings(
    max_examples=15,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(data=st.data())
def test_every_window_is_accepted_and_keeps_what_later_steps_need(run, dialect, thinking, data):
    with tempfile.TemporaryDirectory() as home:
        run(data.draw, home, DIALECTS[dialect], thinking).play()
