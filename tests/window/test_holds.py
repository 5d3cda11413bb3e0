"""Turns and holds, as the three strategies that keep every hold show them."""

import pytest

from support import providers
from support.chat import lines, without_notices
from support.dialects import DIALECTS, Anthropic, Call, Chat, Responses, png, texts

CHAT = Chat()
BARE = {"strategy": "sliding_window", "keep_recent_turns": 1, "keep_last_tool_results": 0}
every_dialect = pytest.mark.parametrize("dialect", DIALECTS.values(), ids=DIALECTS)


def compact(keeper, messages, **options):
    keeper.append_messages("c", messages)
    record = keeper.compact_window("c", **BARE | options).record
    return record, without_notices(keeper.get_window("c").messages)


def refusals(record):
    return {refusal["hold"]: refusal["turns"] for refusal in record.refusals}


def test_system_messages_and_the_current_request_stay(keeper):
    developer = {"role": "developer", "content": "Use metres."}
    old = [*CHAT.system("Be brief."), *CHAT.user("First job."), *CHAT.work("a"), developer]
    record, window = compact(keeper, old + CHAT.user("Second job.") + CHAT.work("b", "c"))
    assert refusals(record) == {"system": 2, "current-request": 1, "recent": 1}
    assert window[0] == old[0] and developer in window
    assert "Second job." in texts(window) and "First job." not in texts(window)


HOST_TEXTS = [
    ("claude-code", "<system-reminder>Mind the list.</system-reminder>"),
    ("claude-code", "<command-name>/cost</command-name>\n<command-args></command-args>"),
    ("claude-code", "<local-command-stdout>ok</local-command-stdout>"),
    ("claude-code", "[Request interrupted by user]"),
    ("codex", "<environment_context><cwd>/a</cwd></environment_context>"),
    ("codex", "<user_instructions>Use tabs.</user_instructions>"),
    ("codex", "# AGENTS.md instructions for /a\n\nUse tabs."),
    ("gemini", "<state_snapshot>So far, so good.</state_snapshot>"),
]


@pytest.mark.parametrize("text", [text for _, text in HOST_TEXTS])
def test_in_your_own_loop_a_hosts_tag_is_the_users_like_any_text(keeper, text):
    messages = CHAT.user(text) + CHAT.work("a", "b")
    record, window = compact(keeper, messages)
    assert window[0] == messages[0] and refusals(record)["current-request"] == 1


def test_a_note_in_a_tag_does_not_displace_the_request_before_it(keeper):
    note = CHAT.user("<status>3 of 9 done</status>")
    messages = CHAT.user("The job.") + CHAT.work("a") + note + CHAT.work("b")
    _, window = compact(keeper, messages)
    assert messages[0] in window and note[0] in window


@pytest.mark.parametrize(("host", "text"), [*HOST_TEXTS, (None, "[... 3 turns -> /a/t.txt:1-9]")])
def test_text_in_the_users_name_is_not_the_request(keeper, host, text):
    keeper.append_messages("c", [], host=host)
    messages = CHAT.user("The job.") + CHAT.work("a") + CHAT.user(text) + CHAT.work("b")
    _, window = compact(keeper, messages)
    assert window[0] == messages[0] and messages[3] not in window


@pytest.mark.parametrize(
    "text",
    [
        "<system-reminder>x</system-reminder> And paint it.",
        "<command-name>/fix</command-name><command-args>the roof</command-args>",
    ],
)
def test_words_beside_a_hosts_text_are_the_request(keeper, text):
    keeper.append_messages("c", [], host="claude-code")
    messages = CHAT.user("The job.") + CHAT.work("a") + CHAT.user(text) + CHAT.work("b")
    _, window = compact(keeper, messages)
    assert messages[3] in window and messages[0] not in window


def test_a_screenshot_sent_as_the_user_does_not_displace_the_request(keeper):
    (shot,) = CHAT.picture(png(50, 50), "")
    messages = CHAT.user("Book it.") + CHAT.work("a") + CHAT.user(shot["content"][1:])
    _, window = compact(keeper, messages + CHAT.work("b"))
    assert "Book it." in texts(window) and shot["content"][1] in window[0]["content"]


@every_dialect
def test_words_that_share_a_message_with_results_outlive_them(keeper, dialect):
    call = Call("a", "1")
    shared = dialect.step("", [call]) + dialect.results([(call, lines("a"))], "Stop, use Rust.")
    record, window = compact(keeper, dialect.user("Go.") + shared + dialect.work("b"))
    assert providers.faults(dialect.name, window) == []
    assert "Stop, use Rust." in texts(window) and record.dropped_observations == ["a"]


def test_removal_steps_over_a_kept_tool(keeper):
    messages = CHAT.user("Go.") + CHAT.work("a", "plan_make", "b", "c")
    record, _ = compact(keeper, messages, keep_tools=["plan_*"])
    assert record.dropped_observations == ["a", "b"] and refusals(record)["kept-tool"] == 1


@every_dialect
def test_a_batch_with_a_call_in_flight_stays_until_the_model_has_seen_its_result(keeper, dialect):
    done, slow = Call("quick", "1"), Call("slow", "2")
    batch = dialect.step("", [done, slow]) + dialect.results([(done, lines("quick"))])
    record, _ = compact(keeper, dialect.user("Go.") + batch + dialect.work("a", "b"))
    assert refusals(record)["unresolved-call"] == 1 and record.dropped_observations == ["a"]
    _, window = compact(keeper, dialect.results([(slow, "At last.")]))
    assert providers.faults(dialect.name, window) == [] and "At last." in texts(window)
    record, _ = compact(keeper, dialect.work("c"))
    assert record.dropped_observations == ["quick", "b", "slow"]


def test_a_call_that_waits_for_approval_stays(keeper):
    dialect = Responses()
    asking = {"type": "mcp_approval_request", "id": "r1", "name": "pay", "arguments": "{}"}
    record, window = compact(
        keeper, [*dialect.user("Go."), asking, *dialect.user("Hm."), *dialect.work("a", "b")]
    )
    assert asking in window and refusals(record)["unresolved-call"] == 1


@pytest.mark.parametrize(
    ("keep", "pinned", "dropped"),
    [(2, ["b", "a"], ["early", "c", "a", "d"]), (False, [], ["early", "c", "a", "b", "d"])],
)
def test_the_latest_results_since_the_request_are_pinned(keeper, keep, pinned, dropped):
    messages = CHAT.work("early") + CHAT.user("Go.") + CHAT.work("c", "a", "b", "a", "d", "d")
    record, _ = compact(keeper, messages, keep_last_tool_results=keep)
    assert (record.pinned, record.dropped_observations) == (pinned, dropped)


def test_pins_stand_down_at_the_second_model_call_over_budget(keeper):
    policy = {"strategy": "token_budget", "budget_tokens": 400, "keep_last_tool_results": 2}
    messages = CHAT.user("Go.") + CHAT.work("a", "b") + CHAT.exchange("c", "ok")
    first, _ = compact(keeper, messages, **policy)
    assert (first.stood_down, first.pinned) == (False, ["a", "b"])
    again = keeper.compact_window("c", budget_tokens=401)
    assert not again.fits and not again.record.stood_down
    second, _ = compact(keeper, CHAT.exchange("c", "ok"), **policy)
    assert (second.stood_down, second.pinned) == (True, []) and second.tokens_after <= 400


def test_pins_stay_when_other_holds_are_over_budget_too(keeper):
    policy = {"strategy": "token_budget", "budget_tokens": 400, "keep_last_tool_results": 1}
    compact(keeper, CHAT.user("Go.") + CHAT.work("a", "b"), **policy)
    record, _ = compact(keeper, CHAT.work("b"), **policy)
    assert (record.stood_down, record.pinned) == (False, ["a"])
    assert not keeper.compact_window("c").fits


@pytest.mark.parametrize(
    ("dialect", "item"),
    [
        (Responses(), {"type": "compaction", "encrypted_content": "abc"}),
        (Anthropic(), {"role": "assistant", "content": [{"type": "compaction", "content": "So."}]}),
    ],
)
def test_the_providers_own_compaction_stays(keeper, dialect, item):
    record, window = compact(
        keeper, [*dialect.user("Go."), item, *dialect.user("On."), *dialect.work("a", "b")]
    )
    assert item in window and refusals(record)["provider"] == 1


def test_each_strategy_acts_only_past_its_limit(keeper):
    keeper.append_messages("c", CHAT.system("Be brief.") + CHAT.user("Go.") + CHAT.work("a", "b"))
    size = keeper.get_window("c").tokens
    for policy in (
        {"keep_recent_turns": 3},
        {"strategy": "token_budget", "budget_tokens": size},
        {"strategy": "distill", "budget_tokens": size},
    ):
        outcome = keeper.compact_window("c", **BARE | policy)
        assert (outcome.tokens, outcome.fits, outcome.record) == (size, True, None)
    policy = {"strategy": "token_budget", "budget_tokens": size - 1}
    assert keeper.compact_window("c", **BARE | policy).record.dropped_observations == ["a"]


def test_an_edit_that_would_not_shrink_the_window_is_not_made(keeper):
    messages = CHAT.user("Hi.") + CHAT.step("Hello.") + CHAT.user("Bye.")
    record, window = compact(keeper, messages)
    assert window == messages and record.removed_message_count == 0 and "smaller" in record.note
