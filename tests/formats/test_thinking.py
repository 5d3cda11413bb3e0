"""Anthropic's signed thinking, under both values of the `thinking` option."""

import pytest

from support import providers
from support.chat import lines
from support.dialects import Anthropic, Call, texts
from windowkeeper import SlidingWindow

CLAUDE = Anthropic()
BARE = {"keep_recent_turns": 1, "keep_last_tool_results": 0}
MANUAL = SlidingWindow(**BARE, thinking="manual")


def window(keeper):
    return keeper.get_window("c").messages


def think(keeper, name, text):
    keeper.append_messages("c", CLAUDE.exchange(name, text, providers.sign(window(keeper), name)))


def thoughts(keeper):
    blocks = [block for message in window(keeper) for block in providers.blocks(message)]
    return [block["signature"].split(".")[0] for block in blocks if block["type"] == "thinking"]


def test_an_edit_drops_signed_thinking_and_later_thinking_stays(keeper):
    keeper.append_messages("c", CLAUDE.user("Go."))
    for name in "abc":
        think(keeper, name, lines(name))
    keeper.compact_window("c", SlidingWindow(**BARE))
    assert thoughts(keeper) == []
    think(keeper, "d", "ok")
    assert thoughts(keeper) == ["d"]
    assert providers.faults("anthropic", window(keeper), "prefix_checked") == []


def test_shortening_a_result_on_arrival_costs_no_thinking(keeper):
    keeper.append_messages("c", CLAUDE.user("Go."))
    think(keeper, "a", "ok")
    think(keeper, "b", "still waiting\n" * 400)
    assert keeper.compact_window("c", budget_tokens=10**6).record.elided_result_count == 1
    assert thoughts(keeper) == ["a", "b"]


def test_a_late_result_drops_the_thinking_that_it_is_sent_ahead_of(keeper):
    slow = Call("slow", "1")
    keeper.append_messages("c", CLAUDE.user("Go.") + CLAUDE.step("", [slow]) + CLAUDE.user("Hm."))
    think(keeper, "a", "ok")
    keeper.append_messages("c", CLAUDE.results([(slow, "At last.")]))
    assert providers.faults("anthropic", window(keeper), "prefix_checked") == []


@pytest.mark.parametrize("first_result", ["ok", None])
@pytest.mark.parametrize("reminder", [None, "<system-reminder>Mind.</system-reminder>"])
def test_under_manual_the_notice_joins_the_message_before_the_gap(keeper, first_result, reminder):
    call = Call("a", "1")
    opening = CLAUDE.user("Go.") + CLAUDE.step("", [call], "signed")
    opening += CLAUDE.results([(call, first_result)], reminder)
    keeper.append_messages("c", opening + CLAUDE.work("b", "c"))
    keeper.compact_window("c", MANUAL)
    sent = window(keeper)
    assert providers.faults("anthropic", sent, "manual") == [] and sent[:2] == opening[:2]
    assert len(sent) == 5 and "[... 1 turn, with results of b" in texts(sent[2])


def test_under_manual_words_that_came_with_results_do_not_open_a_turn(keeper):
    call = Call("b", "1")
    messages = CLAUDE.user("Go.") + CLAUDE.exchange("a", "ok", "signed") + CLAUDE.step("", [call])
    messages += CLAUDE.results([(call, lines("b"))], "Hurry.") + CLAUDE.work("c", "d")
    keeper.append_messages("c", messages)
    assert keeper.compact_window("c", MANUAL).record.dropped_observations == ["c"]
    assert providers.faults("anthropic", window(keeper), "manual") == []


def test_under_manual_words_that_came_with_some_results_are_sent_with_them_all(keeper):
    first, second = Call("a", "1"), Call("b", "2")
    opening = CLAUDE.user("Go.") + CLAUDE.step("", [first, second], "signed")
    results = CLAUDE.results([(first, "one")], "Hurry.") + CLAUDE.results([(second, "two")])
    keeper.append_messages("c", opening + results + CLAUDE.work("c", "d"))
    keeper.compact_window("c", MANUAL)
    assert providers.faults("anthropic", window(keeper), "manual") == []


def test_under_manual_a_hosts_text_that_opens_the_turn_stays(keeper):
    report = CLAUDE.user(f"<task-notification>{lines('job')}</task-notification>")
    keeper.append_messages("c", CLAUDE.user("Go.") + CLAUDE.work("a") + report)
    keeper.compact_window("c", budget_tokens=300, thinking="manual")
    assert window(keeper)[-1]["content"].startswith("<task-notification>job item job-0000")


def test_choosing_manual_brings_back_thinking_that_an_orphan_took(keeper):
    orphan = CLAUDE.results([(Call("", "nobody"), "lost")])
    keeper.append_messages("c", orphan + CLAUDE.user("Go.") + CLAUDE.exchange("a", "ok", "signed"))
    assert thoughts(keeper) == []
    keeper.compact_window("c", MANUAL)
    assert thoughts(keeper) == ["signed"]
    assert providers.faults("anthropic", window(keeper), "manual") == []


def test_no_notice_follows_a_server_tool_that_is_still_running(keeper):
    call = Call("a", "1")
    (step,) = CLAUDE.step("", [call])
    step["content"].insert(0, {"type": "server_tool_use", "id": "s", "name": "web_search"})
    results = CLAUDE.results([(call, "ok"), (Call("", "nobody"), "lost")])
    keeper.append_messages("c", [*CLAUDE.user("Go."), step, *results])
    assert providers.faults("anthropic", window(keeper)) == []
    assert "ok\n[... 1 turn" in texts(window(keeper))
