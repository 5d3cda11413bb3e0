import pytest

from support.dialects import Chat
from windowkeeper import (
    Distill,
    PolicyError,
    SlidingWindow,
    SummarizeOldest,
    TokenBudget,
    WindowKeeper,
)

CHAT = Chat()


@pytest.fixture
def keeper(keeper):
    keeper.append_messages("c", CHAT.user("Go.") + CHAT.work("a", "b", "c", "d"))
    return keeper


def test_defaults():
    assert Distill(budget_tokens=5).model_dump() == {
        "strategy": "distill",
        "budget_tokens": 5,
        "keep_recent_turns": 6,
        "keep_last_tool_results": 2,
        "keep_tools": [],
        "cache_ttl_seconds": None,
        "retention": "conversation",
        "thinking": "prefix_checked",
    }


@pytest.mark.parametrize(
    ("kind", "missing"),
    [
        (Distill, "budget_tokens"),
        (TokenBudget, "budget_tokens"),
        (SlidingWindow, "keep_recent_turns"),
        (SummarizeOldest, "summarizer"),
    ],
)
def test_a_required_option(kind, missing):
    with pytest.raises(PolicyError, match=f"^{kind.__name__}: .*{missing} is missing"):
        kind()


@pytest.mark.parametrize(
    ("option", "value", "allowed"),
    [
        ("budget_tokens", 0, "at least 1"),
        ("budget_tokens", True, "whole number"),
        ("budget_tokens", "900", "whole number"),
        ("budget_tokens", 1.5, "whole number"),
        ("keep_recent_turns", 0, "at least 1"),
        ("keep_last_tool_results", -1, "0 or false"),
        ("keep_last_tool_results", True, "0 or false"),
        ("keep_tools", "plan", "list of globs"),
        ("keep_tools", [1], "list of globs"),
        ("cache_ttl_seconds", float("nan"), "above 0"),
        ("retention", "discard", "needs the originals"),
        ("thinking", "off", '"manual"'),
        ("strategy", "newest", "sliding_window"),
        ("budget", 5, "budget_tokens"),
    ],
)
def test_an_error_names_the_door_the_option_the_value_and_what_is_allowed(
    keeper, option, value, allowed
):
    with pytest.raises(PolicyError) as caught:
        keeper.compact_window("c", **{"budget_tokens": 100, option: value})
    assert str(caught.value).startswith(f"compact_window: {option} is {value!r}")
    assert allowed in str(caught.value).partition("allowed: ")[2]
    assert keeper.list_window_records("c").records == []


def test_an_option_whose_name_is_not_valid_text():
    with pytest.raises(PolicyError, match="no such option"):
        Distill(budget_tokens=5, **{"\ud83d": 1})


def test_every_fault_is_reported_at_once():
    with pytest.raises(PolicyError) as caught:
        SlidingWindow(keep_recent_turns=0, retention="forever", cache_ttl_seconds=5)
    options = [fault.split()[0] for fault in caught.value.faults]
    assert options == ["keep_recent_turns", "retention", "cache_ttl_seconds"]


def test_options_merge_into_the_remembered_policy_until_a_strategy_is_named(keeper, home):
    keeper.compact_window("c", TokenBudget(budget_tokens=10**6, keep_recent_turns=2))
    with WindowKeeper(home) as later:
        merged = later.compact_window("c", budget_tokens=100).record.policy
        afresh = later.policy("c", {"strategy": "token_budget", "budget_tokens": 100})
        assert (merged["strategy"], merged["keep_recent_turns"]) == ("token_budget", 2)
        assert afresh.keep_recent_turns == 6
        assert later.policy("c", {}).budget_tokens == 100
        with pytest.raises(PolicyError, match="budget_tokens is missing"):
            later.compact_window("c", strategy="token_budget")


def test_a_refused_policy_is_not_remembered(keeper):
    keeper.compact_window("c", budget_tokens=10**6)
    with pytest.raises(PolicyError):
        keeper.compact_window("c", budget_tokens=5, thinking="off")
    assert keeper.policy("c", {}) == Distill(budget_tokens=10**6)


def test_a_policy_and_options_are_not_mixed(keeper):
    with pytest.raises(PolicyError, match="either options or one policy"):
        keeper.compact_window("c", Distill(budget_tokens=9), keep_recent_turns=2)


def test_config_gives_defaults(keeper, home):
    (home / "config.toml").write_text('strategy = "token_budget"\nbudget_tokens = 100\n')
    with WindowKeeper(home) as configured:
        policy = configured.compact_window("c", keep_recent_turns=1).record.policy
    assert (policy["strategy"], policy["budget_tokens"]) == ("token_budget", 100)


def test_config_is_checked_at_start(keeper, home):
    (home / "config.toml").write_text("keep_recent_turns = 0\n")
    with pytest.raises(PolicyError, match=r"^config\.toml: keep_recent_turns is 0; allowed"):
        WindowKeeper(home)
