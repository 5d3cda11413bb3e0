"""Small conversations, each of which shows a fault that compactors are known to have."""

import json
from pathlib import Path

import pytest

from support import providers
from support.chat import spans
from support.dialects import texts

CASES = {path.stem: path for path in sorted(Path(__file__).with_name("cases").glob("*.json"))}


def compacted(keeper, name, **options):
    case = json.loads(CASES[name].read_text())
    keeper.append_messages("c", case["messages"])
    options = {"budget_tokens": case["budget_tokens"], **case.get("options", {}), **options}
    outcome = keeper.compact_window("c", **options)
    return case, outcome, keeper.get_window("c")


def sealed(value):
    """The calls, and the blocks that are signed or encrypted: those go back whole or not at all."""
    if isinstance(value, list):
        return [found for item in value for found in sealed(item)]
    if not isinstance(value, dict):
        return []
    keys = {"signature", "thoughtSignature", "encrypted_content", "functionCall", "arguments"}
    is_sealed = keys & value.keys() or value.get("type") in ("tool_use", "custom_tool_call")
    return [value] if is_sealed else sealed(list(value.values()))


def assert_sound(case, view):
    thinking = case.get("options", {}).get("thinking")
    assert view.format == case["format"]
    assert providers.faults(view.format, view.messages, thinking) == []
    originals = iter(sealed(case["messages"]))
    assert all(block in originals for block in sealed(view.messages))  # so in order, too


@pytest.mark.parametrize("name", CASES)
def test_distill_fits_and_keeps_what_matters(keeper, name):
    case, outcome, view = compacted(keeper, name)
    assert_sound(case, view)
    assert outcome.fits and view.tokens <= case["budget_tokens"] < outcome.record.tokens_before
    assert [text for text in case["must_keep"] if text not in texts(view.messages)] == []
    assert keeper.export("c") == case["messages"]


@pytest.mark.parametrize("strategy", ["sliding_window", "token_budget", "summarize_oldest"])
@pytest.mark.parametrize("name", CASES)
def test_the_other_strategies_stay_valid(keeper, name, strategy):
    extra = {"summarizer": lambda _: "Work was done."} if strategy == "summarize_oldest" else {}
    options = {"keep_recent_turns": 1, "keep_last_tool_results": 0, **extra}
    case, outcome, view = compacted(keeper, name, strategy=strategy, **options)
    assert_sound(case, view)
    assert outcome.record.removed_message_count > 0


def test_a_shortened_log_says_where_the_rest_is(keeper):
    _, _, view = compacted(keeper, "error-in-middle-lost")
    (log,) = [m["output"] for m in view.messages if "rollup.c:212: error" in m.get("output", "")]
    assert all(keeper.read_elided(span).text for span in spans(log)) and spans(log)


def test_stale_thinking_leaves_and_stays_out(keeper):
    _, _, view = compacted(keeper, "stale-signed-thinking")
    keeper.append_messages("c", [{"role": "assistant", "content": "Done."}])
    keeper.compact_window("c", budget_tokens=100_000)
    for window in (view, keeper.get_window("c")):
        kinds = {block["type"] for m in window.messages for block in providers.blocks(m)}
        assert kinds.isdisjoint(providers.THINKING)


def test_reasoning_stays_with_the_item_that_followed_it(keeper):
    case, _, view = compacted(keeper, "reasoning-item-orphaned")
    items = case["messages"]
    for index, item in enumerate(items):
        if item.get("type") == "reasoning":
            assert (item in view.messages) == (items[index + 1] in view.messages)
