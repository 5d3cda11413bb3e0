import json
from itertools import takewhile

import pytest
from click.testing import CliRunner

from support import incident
from support.chat import assistant, lines, spans, step, text_of, user
from support.sessions import Codex, save, worked
from windowkeeper import SummarizeOldest, Summary, count_tokens
from windowkeeper.importing import import_file
from windowkeeper.tokens import MESSAGE_OVERHEAD
from windowkeeper_mcp.main import main

DROP = {"strategy": "sliding_window", "keep_recent_turns": 1, "keep_last_tool_results": 0}


def tokens(message):
    calls = [call["function"] for call in message.get("tool_calls", [])]
    texts = [message["content"] or "", *(text for call in calls for text in call.values())]
    return MESSAGE_OVERHEAD + sum(map(count_tokens, texts))


def bill(prompts):
    """From the prompts themselves: what a cache that matches whole messages would charge."""
    total = 0
    for before, prompt in zip([[], *prompts], prompts, strict=False):
        same = takewhile(lambda pair: pair[0] == pair[1], zip(before, prompt, strict=False))
        cached = sum(tokens(message) for message, _ in same)
        total += 0.1 * cached + 1.25 * (sum(map(tokens, prompt)) - cached)
    return total


@pytest.mark.parametrize(
    ("policy", "pays"),
    [
        ({"budget_tokens": 7000}, None),
        ({"strategy": "token_budget", "budget_tokens": 9000, "keep_recent_turns": 2}, True),
        ({"strategy": "sliding_window", "keep_recent_turns": 8}, False),
    ],
)
def test_the_bills_are_those_of_the_prompts_themselves(keeper, policy, pays):
    sent, _ = incident.run(keeper, "c", 40, **policy)
    said = keeper.export("c")
    savings = keeper.stats("c").total
    assert savings.model_calls == len(sent)
    assert savings.bill == pytest.approx(bill(sent), rel=0.01)
    unmanaged = [said[:end] for end in range(2, len(said), 2)]
    assert savings.unmanaged_bill == pytest.approx(bill(unmanaged), rel=0.001)
    assert pays in (None, savings.saved > 0)


def test_an_unmanaged_conversation_saves_nothing(keeper):
    keeper.append_messages("c", [user("go"), *step("a", lines("a")), *step("b", lines("b"))])
    savings = keeper.stats().total
    assert (savings.saved, savings.model_calls) == (0, 2)


@pytest.mark.parametrize("tool", ["mcp__windowkeeper__read_elided", "bash"])
def test_reading_back_is_a_cost_that_the_unmanaged_run_would_not_have_had(keeper, tool):
    for name in ("reads", "does not"):
        work = [*step("a", lines("a", 300)), *step("b", lines("b"))]
        keeper.append_messages(name, [user("go"), *work])
        keeper.compact_window(name, **DROP)
        if name == "reads":
            (span,) = spans(text_of(keeper.get_window(name).messages))
            keeper.append_messages(name, step(tool, keeper.read_elided(span).text, path=span))
        keeper.append_messages(name, [assistant("done")])
    each = keeper.stats().conversations
    assert each["reads"].unmanaged_bill == pytest.approx(each["does not"].unmanaged_bill, abs=10)
    assert each["reads"].read_back_tokens > count_tokens(lines("a"))
    assert each["reads"].saved < 0 < each["does not"].saved


def test_the_summariser_is_in_the_bill(keeper):
    keeper.append_messages("c", [user("go"), *step("a", lines("a")), *step("b", lines("b"))])
    policy = SummarizeOldest(
        budget_tokens=1200,
        keep_recent_turns=1,
        keep_last_tool_results=0,
        summarizer=lambda _: Summary("It ran a.", "small", 900, 30),
    )
    keeper.compact_window("c", policy)
    assert keeper.stats().total.saved == -930


def test_results_shortened_for_another_host_count_once_and_in_no_bill(keeper):
    texts = [lines(label, 300) for label in "abc"]
    short = [keeper.shorten_result("wrapped", "fetch", {}, text, 400) for text in texts]
    savings = keeper.stats().total
    assert savings.shortened_tokens == sum(map(count_tokens, texts)) - sum(map(count_tokens, short))
    assert (savings.model_calls, savings.saved) == (0, 0)


def test_the_command_shows_a_loss_and_its_method(keeper):
    assert "the same" in CliRunner().invoke(main, ["stats"]).output
    incident.run(keeper, "c", 12, strategy="sliding_window", keep_recent_turns=6)
    printed = CliRunner().invoke(main, ["stats"]).output
    assert "higher than" in printed
    assert "estimates" in printed
    assert (
        json.loads(CliRunner().invoke(main, ["stats", "c", "--json"]).output)["total"]["saved"] < 0
    )


def test_compacting_the_copy_of_a_hosts_session_saves_nothing(keeper, tmp_path):
    log = worked(Codex(), [lines(label, 300) for label in "abcdefgh"])
    (half,) = import_file(keeper, save(tmp_path / "s.jsonl", log.rows[: len(log.rows) // 2]))
    assert keeper.compact_window(half.conversation, **DROP).record
    (rest,) = import_file(keeper, save(tmp_path / "s.jsonl", log.rows))
    savings = keeper.stats().total
    assert rest.stored
    assert savings.bill == savings.unmanaged_bill > 0
