from dataclasses import dataclass, field

import pytest

from support.chat import lines
from support.dialects import DIALECTS, Anthropic, Chat
from windowkeeper import InputError, TokenBudget

CHAT = Chat()


@pytest.mark.parametrize("dialect", DIALECTS.values(), ids=DIALECTS)
def test_usage_is_read_by_format(keeper, dialect):
    keeper.append_messages("c", dialect.user("Go.") + dialect.work("a"))
    tokens = keeper.append_messages("c", dialect.step("Done."), usage=dialect.usage(5001)).tokens
    assert 5001 < tokens < 5020
    assert (
        keeper.compact_window("c", TokenBudget(budget_tokens=4000)).record.measured_tokens == 5001
    )


def test_the_last_of_anthropics_iterations_is_the_prompt(keeper):
    dialect = Anthropic()
    usage = {"input_tokens": 9000, "iterations": [dialect.usage(6000), dialect.usage(3000)]}
    messages = dialect.user("Go.") + dialect.step("Done.")
    assert 3000 < keeper.append_messages("c", messages, usage=usage).tokens < 3020


@pytest.mark.parametrize("usage", [{}, {"input_tokens": 5}, {"prompt_tokens": "5"}, 5])
def test_usage_of_another_shape_is_refused_and_nothing_is_stored(keeper, usage):
    keeper.append_messages("c", CHAT.user("Go.") + CHAT.work("a"))
    with pytest.raises(InputError, match="usage"):
        keeper.append_messages("c", CHAT.step("Done."), usage=usage)
    assert len(keeper.export("c")) == 3


@pytest.mark.parametrize("rate", [0.8, 1.0, 1.3])
@pytest.mark.parametrize("strategy", ["distill", "token_budget"])
def test_the_budget_bounds_the_providers_count_through_many_cuts(keeper, strategy, rate):
    def billed(step):
        """A provider with its own tokenizer, and 3,000 tokens of system prompt and tools."""
        size = keeper.append_messages(f"sent {step}", keeper.get_window("c").messages).tokens
        return 3000 + round(rate * size)

    keeper.append_messages("c", CHAT.user("Go."))
    policy = {"budget_tokens": 7000, "keep_recent_turns": 2, "keep_last_tool_results": 0}
    for step in range(14):
        outcome = keeper.compact_window("c", strategy=strategy, **policy)
        prompt = billed(step)
        assert outcome.fits and prompt <= 7000
        assert step < 2 or outcome.tokens == pytest.approx(prompt, rel=0.02)
        keeper.append_messages("c", CHAT.work(f"t{step}"), usage=CHAT.usage(prompt))
    assert len(keeper.list_window_records("c").records) >= 2


@pytest.mark.parametrize(("surprise", "margin"), [(150, 150), (-150, 0), (5000, 0)])
def test_an_estimate_that_fell_short_makes_the_next_one_cautious(keeper, surprise, margin):
    estimate = keeper.append_messages("c", CHAT.user("Go."), usage=CHAT.usage(4000)).tokens
    report = estimate + surprise
    assert keeper.append_messages("c", [], usage=CHAT.usage(report)).tokens == report + margin


def test_a_report_that_comes_after_a_cut_is_of_the_window_before_it(keeper):
    asked = keeper.append_messages("c", CHAT.user(lines("old", 200))).tokens
    keeper.append_messages("c", CHAT.step("Done.") + CHAT.user("Next."))
    ours = keeper.compact_window("c", TokenBudget(budget_tokens=200, keep_recent_turns=2)).tokens
    assert keeper.append_messages("c", [], usage=CHAT.usage(asked + 500)).tokens == ours + 500


def test_a_retry_does_not_bring_back_its_usage(keeper):
    first = CHAT.user("Go.") + CHAT.work("a")
    keeper.append_messages("c", first, usage=CHAT.usage(900))
    tokens = keeper.append_messages("c", CHAT.work("b"), usage=CHAT.usage(1800)).tokens
    assert keeper.append_messages("c", first, usage=CHAT.usage(900), at=0).tokens == tokens


@pytest.mark.parametrize(
    ("last", "tokens"), [("compaction", 6000), ("advisor_message", 6000), ("fallback_message", 800)]
)
def test_only_the_models_own_iterations_are_the_prompt(keeper, last, tokens):
    iterations = [{"type": "message", "input_tokens": 6000}, {"type": last, "input_tokens": 800}]
    usage = {"input_tokens": 6800, "iterations": iterations}
    appended = keeper.append_messages("c", Anthropic().user("Go."), format="anthropic", usage=usage)
    assert appended.tokens == tokens


@pytest.mark.parametrize(("searches", "is_taken"), [(0, True), (3, False)])
def test_a_sum_over_the_providers_own_tool_calls_is_no_report(keeper, searches, is_taken):
    usage = Anthropic().usage(90_000) | {"server_tool_use": {"web_search_requests": searches}}
    appended = keeper.append_messages("c", Anthropic().user("Go."), format="anthropic", usage=usage)
    assert (appended.tokens == 90_000) == is_taken


@dataclass
class RunUsage:
    """Has the fields of the OpenAI Agents SDK's `Usage`, which adds up all the calls of a run."""

    requests: int
    input_tokens: int
    request_usage_entries: list = field(default_factory=list)


@pytest.mark.parametrize("dialect", DIALECTS.values(), ids=DIALECTS)
@pytest.mark.parametrize(
    ("usage", "thousands"),
    [
        (RunUsage(1, 5000), 5),
        (RunUsage(2, 9000, [RunUsage(1, 4000), RunUsage(1, 5000)]), 5),
        (RunUsage(2, 9000), 0),
        (RunUsage(0, 0), 0),
    ],
)
def test_of_a_frameworks_usage_only_the_last_call_counts(keeper, dialect, usage, thousands):
    history = dialect.user("Go.") + dialect.exchange("a", "ok")
    keeper.prepare_request("c", dialect.request(history[:1]), budget_tokens=9000)
    assert (
        keeper.prepare_request("c", dialect.request(history), usage=usage).tokens // 1000
        == thousands
    )
    assert keeper.append_messages("d", history, usage=usage).tokens // 1000 == thousands
