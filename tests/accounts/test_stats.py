import json
from itertools import accumulate, chain, takewhile

import pytest
from click.testing import CliRunner

from support import incident
from support.chat import assistant, lines, spans, step, text_of, user
from support.dialects import DIALECTS
from support.sessions import Codex, save, worked
from windowkeeper import Origin, Savings, SummarizeOldest, Summary, count_tokens
from windowkeeper.importing import import_file
from windowkeeper.ledger import unmanaged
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


def requests(keeper, histories):
    """Returns the prompts that were sent."""
    prepared = (keeper.prepare_request("c", {"messages": h}, budget_tokens=4000) for h in histories)
    return [one.request["messages"] for one in prepared]


def growing(opening, labels):
    steps = [step("weigh", lines(label)) for label in labels]
    return list(accumulate(steps, initial=opening))


def test_a_rewind_is_billed_for_the_prompts_of_both_branches_and_no_more(keeper):
    histories = growing([user("Go.")], "abcdefghijkl")
    histories += growing([*histories[2], user("No, the others.")], "mnopqrstu")
    sent = requests(keeper, histories)
    savings = keeper.stats().total
    assert savings.model_calls == len(sent)
    assert savings.bill == pytest.approx(bill(sent), rel=0.01)
    assert savings.unmanaged_bill == pytest.approx(bill(histories), rel=0.001)


def test_a_caller_that_clears_old_results_keeps_the_cache_before_them(keeper):
    def cleared(history):
        old = [m | {"content": "cleared"} if m["role"] == "tool" else m for m in history[:-6]]
        return old + history[-6:]

    histories = list(map(cleared, growing([user(lines("rule", 100))], "abcdefghij")))
    sent = requests(keeper, histories)
    savings = keeper.stats().total
    assert savings.bill == pytest.approx(bill(sent), rel=0.01)
    assert savings.unmanaged_bill == pytest.approx(bill(histories), rel=0.001)


def test_calls_still_count_after_a_slide_and_a_change_of_provider(keeper):
    sliding = [history[:1] + history[1:][-6:] for history in growing([user("Go.")], "abcdefgh")]
    sent = requests(keeper, sliding)
    before = keeper.stats().total
    assert before.sent_tokens == pytest.approx(sum(map(tokens, chain(*sent))), rel=0.01)
    assert before.unmanaged_bill == pytest.approx(bill(sliding), rel=0.001)
    other = DIALECTS["anthropic"]
    requests(keeper, [other.user("Go.") + other.work(*"fgh")])
    after = keeper.stats().total
    assert (before.model_calls, after.model_calls) == (9, 10)
    assert after.bill - before.bill == pytest.approx(
        1.25 * (after.sent_tokens - before.sent_tokens), abs=1
    )


def test_a_read_back_that_was_rewound_is_not_taken_off_later_calls(keeper):
    opening = [user("Go."), *step("a", lines("a"))]
    abandoned = [*opening, *step("read_elided", lines("b", 200))]
    requests(keeper, [opening, abandoned, again := [*opening, *step("c", lines("c"))]])
    assert keeper.explain("c").account.calls[-1].unmanaged_tokens == sum(map(tokens, again))


def test_what_was_only_stored_or_imported_changes_no_figure(keeper, tmp_path):
    incident.run(keeper, "c", 12, budget_tokens=4000)
    alone = keeper.stats().total
    log = worked(Codex(), [lines(label, 300) for label in "abc"])
    import_file(keeper, save(tmp_path / "s.jsonl", log.rows))
    for label in "ab":
        keeper.append_messages("stored", [user("go"), *step(label, lines(label))])
    (file := tmp_path / "chat.json").write_text(json.dumps(keeper.export("c")))
    CliRunner().invoke(main, ["compact", str(file), "--budget-tokens", "4000", "--output", "-"])
    stats = keeper.stats()
    assert (stats.total, list(stats.conversations), stats.left_out) == (alone, ["c"], 3)
    assert "Not counted: 3 conversations" in CliRunner().invoke(main, ["stats"]).output


@pytest.mark.parametrize("kept", [0, 3])
def test_a_followed_hosts_own_summary_or_rewind_is_no_saving(keeper, kept):
    dialect = DIALECTS["anthropic"]
    said = dialect.user("Go.") + dialect.work(*"abcd")
    again = said[:kept] + dialect.user("From here.") + dialect.work(*"efg")
    for history in (said[:1], said, again[: kept + 1], again):
        keeper.follow_window("c", history, Origin("claude-code"))
    savings = keeper.stats().total
    assert (savings.model_calls, savings.records) == (7, 1)
    assert 0 < savings.sent_tokens - savings.unmanaged_tokens < 4 * 80  # a notice in four calls
    assert savings.saved <= 0


def test_a_session_that_is_both_live_and_imported_counts_once(keeper, tmp_path):
    (imported,) = import_file(keeper, save(tmp_path / "s.jsonl", worked(Codex(), ["a"]).rows))
    session = keeper.find_conversation(imported.conversation).session
    said = [user("Go."), assistant("Gone."), user("Again."), assistant("Done.")]
    for end in (1, 4):
        keeper.follow_window("live", said[:end], Origin("codex", session=session))
    stats = keeper.stats()
    assert (list(stats.conversations), stats.total.model_calls, stats.left_out) == (["live"], 2, 0)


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
    printed = CliRunner().invoke(main, ["stats"]).output
    share = savings.shortened_tokens / sum(map(count_tokens, texts))
    assert printed.startswith(f"Tool results: {share:.1%} smaller")
    assert "bill with no management" not in printed


def test_calls_that_the_proxy_could_not_manage_are_counted(keeper):
    unmanaged.count(keeper.home, "unknown-body")
    assert "(unknown-body: 1)" in CliRunner().invoke(main, ["stats"]).output.replace("\n", " ")
    printed = CliRunner().invoke(main, ["stats", "--json"]).output
    assert json.loads(printed)["unmanaged_calls"] == {"unknown-body": 1}


def test_the_command_shows_a_loss_and_its_method(keeper):
    assert "No model call" in CliRunner().invoke(main, ["stats"]).output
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
    assert rest.stored
    assert keeper.stats().total == keeper.stats(half.conversation).total == Savings()
