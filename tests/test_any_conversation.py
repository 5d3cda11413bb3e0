"""Generated agent runs in every format, under any sequence of policies."""

import re
import tempfile
from itertools import count, pairwise
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, note, settings, strategies as st

from support import providers
from support.chat import spans
from support.dialects import DIALECTS, Blocks, Call, png, texts
from support.stored import is_indexed, words_in
from windowkeeper import WindowKeeper, parse_span

FACT = re.compile(r"fact\d+x\d+")
TURN = re.compile(r"turn\d+x")
SAID = re.compile(r"fact\d+x\d+|turn\d+x|rule\d+")
COUNT = re.compile(r"\[\.\.\. (\d+) turns?\b")
TOOLS = ["search", "read_file", "plan"]
# Mistral refuses a user message after a result, and some chat templates two in a row.
USUAL_PAIRS = {("user", "assistant"), ("assistant", "user"), ("tool", "assistant")}

BUDGETS = st.sampled_from([600, 300, 1200, 50, 3000])
CLASSIC = {"keep_recent_turns": st.integers(1, 3), "keep_last_tool_results": st.integers(0, 2)}
POLICIES = {
    "sliding_window": CLASSIC,
    "token_budget": {**CLASSIC, "budget_tokens": BUDGETS},
    "summarize_oldest": {**CLASSIC, "budget_tokens": BUDGETS},
    "distill": {"budget_tokens": BUDGETS, "keep_tools": st.sampled_from([[], ["plan"]])},
}


class Run:
    """An agent and its model. Whatever it says has facts to trace, and each turn has a tag."""

    def __init__(self, draw, home, dialect, thinking, retention):
        self.draw, self.home, self.dialect = draw, home, dialect
        self.format, self.thinking, self.retention = dialect.name, thinking, retention
        self.keeper, self.numbers = self.open(), count(1)
        self.reports_usage = self.chance(3)

    def begin(self):
        self.history, self.checkpoints, self.has_policy = [], [], False
        self.is_disorderly = False  # results came late or never, or had no call
        rule = self.dialect.system(f"rule{next(self.numbers)}")
        self.append(rule if self.format.startswith("openai") else [])
        self.append(self.dialect.user(self.words()))

    def open(self):
        return WindowKeeper(self.home, summarizer=lambda prompt: "Work was done.")

    def chance(self, one_in):
        return self.draw(st.integers(1, one_in)) == one_in

    def tag(self):
        return f"turn{next(self.numbers)}x"

    def facts(self, lines=1):
        number = next(self.numbers)
        return "\n".join(f"crate fact{number}x{n} weighs {n * 37 % 91} kg" for n in range(lines))

    def words(self):
        return f"{self.tag()} {self.facts()}"

    def output(self):
        text = self.facts(self.draw(st.sampled_from([30, 1, 0, 80])))
        if not self.chance(4):
            return text
        # Chat Completions takes no picture in a result.
        pictures = [] if self.format == "openai-chat" else [png(300, 200)]
        blocks = [*pictures, *filter(None, [text])]
        return Blocks(tuple(block for block in blocks if self.chance(2)))

    def calls(self, tag, how_many=1):
        choices = {"openai-chat": 3, "gemini": 3, "openai-responses": 2, "anthropic": 1}
        ids = self.draw(st.sampled_from(["unique", "reused", "missing"][: choices[self.format]]))
        return [
            Call(
                self.draw(st.sampled_from(TOOLS)),
                {"unique": f"c{next(self.numbers)}", "reused": f"call_{n}", "missing": None}[ids],
                tag,
            )
            for n in range(how_many)
        ]

    def append(self, messages, **options):
        note(f"append {messages!r:.600} {options}")
        at = len(self.history)
        self.history += messages
        if self.chance(6) and not options:
            messages, at = self.history, 0
        self.keeper.append_messages("c", messages, format=self.format, at=at, **options)

    def window(self):
        return self.keeper.get_window("c").messages

    def compact(self):
        names = [name for name in POLICIES if name != "distill" or self.retention != "discard"]
        strategy = self.draw(st.sampled_from(names))
        options = self.draw(st.fixed_dictionaries(POLICIES[strategy]))
        options |= {"strategy": strategy, "thinking": self.thinking, "retention": self.retention}
        note(f"compact {options}")
        self.has_policy = True
        outcome = self.keeper.compact_window("c", **options)
        view = self.keeper.get_window("c")
        assert outcome.tokens == view.tokens
        assert outcome.fits == (view.tokens <= options.get("budget_tokens", view.tokens))
        if self.chance(3):
            self.keeper.close()
            self.keeper = self.open()
        assert self.keeper.compact_window("c").tokens == outcome.tokens
        assert self.keeper.get_window("c") == view
        if self.retention == "discard":
            self.check_erased()

    def check_erased(self):
        """No file has more than the window, and the originals of the excerpts still in it."""
        shown = texts(window := self.window())
        originals = [read(parse_span(span).path) for span in spans(shown)]
        assert words_in(self.keeper.home, SAID) <= set(SAID.findall(repr([window, originals])))

    def ask(self, text="", calls=(), patch=lambda step: step):
        """One model call, on a window that must be fit to send."""
        if not self.has_policy or not self.chance(3):
            self.compact()
        window = self.window()
        self.check(window)
        opens_turn = self.format == "anthropic" and opens_a_turn(window)
        thinks = self.format == "gemini" or opens_turn or self.chance(2)
        signature = f"s{next(self.numbers)}"
        if self.format == "anthropic":
            signature = providers.sign(window, signature)
        usage = self.dialect.usage(200 + len(texts(window)) // 3) if self.reports_usage else None
        self.append(patch(self.dialect.step(text, calls, thinks and signature)), usage=usage)

    def check(self, window):
        assert providers.faults(self.format, window, self.thinking) == []
        said, shown = texts(self.history), texts(window)
        if self.format == "openai-chat" and not self.is_disorderly:
            assert role_pairs(window) <= role_pairs(self.history) | USUAL_PAIRS
        gone = set(TURN.findall(said)) - set(TURN.findall(shown))
        assert sum(map(int, COUNT.findall(shown))) == len(gone)
        assert re.findall(r"rule\d+", shown) == re.findall(r"rule\d+", said)
        if self.retention == "conversation":
            assert self.keeper.export("c") == self.history
            readable = shown + "".join(map(read, spans(shown)))
            assert set(FACT.findall(said)) <= set(FACT.findall(readable))
        else:
            assert not [span for span in spans(shown) if Path(span).name.startswith("turns")]

    def play(self):
        self.begin()
        episodes = [self.use_tools] * 3 + [self.answer, self.late, self.orphan, self.instruct]
        episodes += [self.interrupted, self.rewind, self.search, self.erase]
        episodes += {
            "anthropic": [self.server_tool, self.waiting_server_tool, self.running_tool],
            "openai-chat": [self.new_system_prompt],
            "openai-responses": [self.hosted_item, self.async_call, self.new_system_prompt],
        }.get(self.format, [])
        for _ in range(self.draw(st.integers(3, 9))):
            self.draw(st.sampled_from(episodes))()
            self.checkpoints.append(len(self.history))
        self.ask(self.words())
        self.forget()
        self.keeper.close()

    def search(self):
        """Fills the index and gives each hit a file, beside a conversation that is never erased."""
        self.keeper.append_messages("other", [{"role": "user", "content": "Any crate will do."}])
        assert self.keeper.search_history("crate", all_conversations=True).hits

    def erase(self):
        if self.chance(2):
            self.forget()
            self.begin()
        else:
            self.retention = "discard"
            self.compact()

    def forget(self):
        assert self.keeper.forget("c") == ["c"]
        assert words_in(self.keeper.home, SAID) == set()
        assert not is_indexed(self.keeper.home, "weighs")

    def use_tools(self):
        tag = self.tag()
        calls = self.calls(tag, self.draw(st.integers(1, 3)))
        self.ask(self.facts() * self.chance(2), calls)
        answers = [(call, self.output()) for call in calls]
        if calls[0].id:
            answers = self.draw(st.permutations(answers))
        if len(answers) > 1 and self.chance(3):
            self.append(self.dialect.results(answers[:1]))
            self.compact()
            answers = answers[1:]
        self.append(self.dialect.results(answers, self.words() if self.chance(5) else None))

    def answer(self):
        self.ask(self.words())
        if self.chance(4):
            self.append(self.dialect.picture(png(200, 200), self.words()))
        elif self.chance(4):
            self.append(self.dialect.user(f"<system-reminder>{self.words()}</system-reminder>"))
        else:
            self.append(self.dialect.user(self.words()))

    def late(self):
        self.is_disorderly = True
        (call,) = self.calls(self.tag())
        self.ask("", [call])
        self.append(self.dialect.user(self.words()))
        self.compact()
        self.append(self.dialect.results([(call, self.output())]))

    def interrupted(self):
        """The user stops a batch, and some of its calls never get a result."""
        self.is_disorderly = True
        calls = [Call("build", f"c{next(self.numbers)}", tag) for tag in [self.tag()] * 2]
        self.ask("", calls)
        if self.chance(2):
            self.append(self.dialect.results([(self.draw(st.sampled_from(calls)), self.output())]))
        self.append(self.dialect.user(self.words()))

    def orphan(self):
        self.is_disorderly = True
        self.append(self.dialect.results([(Call("lost", "nobody"), self.words())]))

    def instruct(self):
        self.append(self.dialect.system(f"rule{next(self.numbers)}"))
        self.use_tools()

    def new_system_prompt(self):
        self.history[:1] = self.dialect.system(f"rule{next(self.numbers)}")
        self.keeper.append_messages("c", self.history, at=0)

    def rewind(self):
        if self.checkpoints:
            position = self.draw(st.sampled_from(self.checkpoints))
            self.checkpoints = [kept for kept in self.checkpoints if kept <= position]
            self.history = self.history[:position]
            self.append(self.dialect.user(self.words()) * self.chance(2), rewind=True)

    def hosted_pair(self):
        call_id = f"srv{next(self.numbers)}"
        found = {"type": "code_execution_result", "stdout": self.facts()}
        return (
            {"type": "server_tool_use", "id": call_id, "name": "code_execution", "input": {}},
            {"type": "code_execution_tool_result", "tool_use_id": call_id, "content": found},
        )

    def server_tool(self):
        self.ask(self.words(), patch=with_blocks(*self.hosted_pair()))
        self.append(self.dialect.user(self.words()))

    def waiting_server_tool(self):
        """The server's tool calls ours, and ends some steps later. It is all one turn."""
        tag, (use, result) = self.tag(), self.hosted_pair()
        for patch in (with_blocks(use), with_blocks(), with_blocks(), with_blocks(result)):
            (call,) = self.calls(tag)
            self.ask("", [call], patch)
            self.append(self.dialect.results([(call, self.output())]))

    def running_tool(self):
        tag = self.tag()
        (slow,), (quick,) = self.calls(tag), self.calls(tag)
        self.ask("", [slow])
        (started,) = self.dialect.results([(slow, self.facts())])
        started["content"][0]["status"] = "running"
        self.append([started])
        self.use_tools()
        self.ask("", [quick])
        self.append(self.dialect.results([(quick, self.output()), (slow, self.output())]))

    def hosted_item(self):
        search = {"type": "web_search_call", "id": "ws", "action": {"query": self.facts()}}
        self.ask(self.words(), patch=lambda step: [*step[:-1], search, step[-1]])
        self.append(self.dialect.user(self.words()))

    def async_call(self):
        call = Call("build", f"c{next(self.numbers)}", self.tag())
        self.ask("", [call], lambda step: [*step[:-1], {**step[-1], "async": True}])
        self.append(self.dialect.user(self.words()))
        self.use_tools()
        self.answer()
        self.append(self.dialect.results([(call, self.output())]))


def with_blocks(*blocks):
    def patch(step):
        (message,) = step
        *opening, last = message["content"]
        return [{**message, "content": [*opening, *blocks, last]}]

    return patch


def role_pairs(messages):
    return {pair for pair in pairwise(m["role"] for m in messages) if "system" not in pair}


def opens_a_turn(window):
    last = next(message for message in reversed(window) if message["role"] != "system")
    return all(block["type"] != "tool_result" for block in providers.blocks(last))


def read(span):
    """As an agent's own file tool would."""
    path, first, last = re.fullmatch(r"(.*?)(?::(\d+)(?:-(\d+))?)?", span).groups()
    lines = Path(path).read_bytes().decode(errors="replace").split("\n")
    return "\n".join(lines[int(first) - 1 : int(last or first)] if first else lines) + "\n"


@pytest.mark.parametrize(
    ("dialect", "thinking"),
    [*((name, "prefix_checked") for name in DIALECTS), ("anthropic", "manual")],
)
@settings(
    max_examples=30,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(data=st.data(), retention=st.sampled_from(["conversation"] * 4 + ["discard"]))
def test_every_window_is_valid_and_nothing_is_lost(dialect, thinking, data, retention):
    with tempfile.TemporaryDirectory() as home:
        Run(data.draw, home, DIALECTS[dialect], thinking, retention).play()
