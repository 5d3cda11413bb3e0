from dataclasses import asdict

from support.chat import lines, notice_in
from support.dialects import Chat, texts
from windowkeeper import TokenBudget, WindowKeeper

CHAT = Chat()


def test_a_record_says_what_happened(home):
    policy = TokenBudget(budget_tokens=2000, keep_recent_turns=1, keep_last_tool_results=1)
    with WindowKeeper(home, clock=lambda: 86_400) as keeper:
        messages = CHAT.user("Go.") + CHAT.work("a", "b", "c", "d")
        before = keeper.append_messages("c", messages).tokens
        record = keeper.compact_window("c", policy).record
        view = keeper.get_window("c")
        assert keeper.list_window_records("c").records == [record]
    fields = asdict(record)
    assert fields.pop("created_at").startswith("1970-01-02T00:00:00")
    saved = fields.pop("chars_before") - fields.pop("chars_after")
    call = len('{"q": "x"}')
    assert saved == len(lines("a") + lines("b")) + 2 * call - len(notice_in(view.messages))
    assert 0 < fields.pop("cache_tokens_rewritten") < view.tokens
    assert fields == {
        "id": 1,
        "conversation": "c",
        "strategy": "token_budget",
        "policy": policy.model_dump(),
        "iteration": 4,
        "budget_tokens": 2000,
        "measured_tokens": None,
        "tokens_before": before,
        "tokens_after": view.tokens,
        "removed_message_count": 4,
        "elided_result_count": 0,
        "dropped_observations": ["a", "b"],
        "elided_observations": [],
        "refusals": [
            {"hold": "current-request", "turns": 1},
            {"hold": "recent", "turns": 1},
            {"hold": "last-tool-result", "turns": 1},
        ],
        "pinned": ["c"],
        "stood_down": False,
        "summary": None,
        "note": None,
        "reason": f"{before - 2000:,} over budget",
    }


def test_a_strategy_that_could_not_act_is_on_record_once(keeper):
    keeper.append_messages("c", CHAT.user("Go.") + CHAT.work("a"))
    outcome = keeper.compact_window("c", TokenBudget(budget_tokens=50))
    assert not outcome.fits and outcome.record.tokens_after == outcome.record.tokens_before
    assert [refusal["hold"] for refusal in outcome.record.refusals] == ["current-request", "recent"]
    assert keeper.compact_window("c") == outcome
    assert len(keeper.list_window_records("c").records) == 1


def test_asking_again_while_over_budget_reports_no_loss_twice(keeper):
    keeper.append_messages("c", CHAT.user("Go.") + CHAT.work("a", "a"))
    first = keeper.compact_window("c", TokenBudget(budget_tokens=50, keep_recent_turns=1))
    again = keeper.compact_window("c")
    assert (first.record.removed_message_count, again.record.removed_message_count) == (2, 0)
    assert (again.fits, again.tokens) == (False, first.tokens)
    assert again.record.refusals == first.record.refusals
    assert keeper.compact_window("c") == again


def test_a_dropped_result_is_read_back_without_its_heading(keeper):
    messages = CHAT.user("Go.") + CHAT.work("a", "a")
    keeper.append_messages("c", messages)
    keeper.compact_window("c", TokenBudget(budget_tokens=50, keep_recent_turns=1))
    (lost,) = keeper.list_dropped_tools("c").results
    assert keeper.read_original(lost.recover_at) == messages[2]["content"] + "\n"


def test_shortening_a_new_result_is_on_record_and_costs_the_cache_nothing(keeper):
    keeper.append_messages("c", CHAT.user("Go.") + CHAT.exchange("tail", "still waiting\n" * 400))
    record = keeper.compact_window("c", budget_tokens=10**6).record
    assert (record.elided_observations, record.elided_result_count) == (["tail"], 1)
    assert (record.removed_message_count, record.cache_tokens_rewritten) == (0, 0)
    assert texts(keeper.get_window("c").messages).count("still waiting") < 5


def test_a_repeat_names_the_call_that_it_repeats(keeper):
    keeper.append_messages("c", CHAT.user("Go.") + CHAT.work("a", "b"))
    keeper.compact_window("c", budget_tokens=10**6)
    for text, reason in {
        lines("b"): "repeats the result of call 2",
        "still waiting\n" * 400: "repeats its own lines",
    }.items():
        keeper.append_messages("c", CHAT.exchange("again", text))
        assert keeper.compact_window("c").record.reason == reason


def test_a_cut_under_budget_says_why(home):
    now = [0]
    with WindowKeeper(home, clock=lambda: now[0]) as keeper:
        for name in ("cold", "sliding"):
            keeper.append_messages(name, CHAT.user("Go.") + CHAT.work(*"abcdefgh"))
        now[0] = 3600
        cold = keeper.compact_window("cold", budget_tokens=8000, cache_ttl_seconds=300).record
        slid = keeper.compact_window("sliding", strategy="sliding_window", keep_recent_turns=2)
    assert (cold.reason, cold.tokens_before < 8000) == ("the cache was cold", True)
    assert slid.record.reason == "9 turns, and keep_recent_turns is 2"
