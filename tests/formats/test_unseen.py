"""What is sent but not shown to the model: deferred tools, and all before a `compaction` block."""

import json

import pytest

from support import providers
from support.chat import lines
from support.dialects import Anthropic, Responses, texts
from windowkeeper import WindowKeeper, count_tokens

CLAUDE, OPENAI = Anthropic(), Responses()
SCHEMA = {"type": "object", "description": lines("field")}
DEFERRED = {"name": "t", "input_schema": SCHEMA, "defer_loading": True}
FOUND = {"type": "tool_search_tool_search_result", "tool_references": CLAUDE.load_tool("t")}
SEARCH = [
    {"type": "server_tool_use", "id": "s", "name": "tool_search_tool_regex", "input": {}},
    {"type": "tool_search_tool_result", "tool_use_id": "s", "content": FOUND},
]


def tokens(keeper, name, dialect, history, tools):
    request = dialect.request(history) | {"tools": [dialect.tool("search", "Finds."), *tools]}
    prepared = keeper.prepare_request(name, request, budget_tokens=10**6)
    assert prepared.request == request
    return prepared.tokens


@pytest.mark.parametrize(
    ("items", "is_loaded"),
    [
        (CLAUDE.exchange("search", CLAUDE.load_tool("t")), True),
        ([{"role": "assistant", "content": SEARCH}], True),
        (CLAUDE.tool_change("addition", "t"), True),
        (CLAUDE.tool_change("removal", "t"), False),
        (CLAUDE.exchange("search", CLAUDE.load_tool("other")), False),
        (CLAUDE.effort("low"), False),
    ],
)
def test_a_deferred_tool_counts_once_it_is_loaded(home, items, is_loaded):
    history = CLAUDE.user("Go.") + items
    for _ in ("stored", "opened again"):
        with WindowKeeper(home) as keeper:
            without = tokens(keeper, "none", CLAUDE, history, [])
            extra = tokens(keeper, "one", CLAUDE, history, [DEFERRED]) - without
        assert extra == (count_tokens(json.dumps(DEFERRED)) if is_loaded else 0)


def test_openai_shows_only_the_names_of_what_is_deferred(keeper):
    named = {"type": "function", "name": "t", "defer_loading": True}
    deferred, group = named | {"parameters": SCHEMA}, {"type": "namespace", "name": "crm"}
    history = OPENAI.user("Go.")
    given = tokens(keeper, "a", OPENAI, history, [deferred, group | {"tools": [deferred]}])
    assert given == tokens(keeper, "b", OPENAI, history, [named, group | {"tools": []}])


def compacted(summary="So far, so good."):
    step = [{"type": "compaction", "content": summary}, {"type": "text", "text": "On it."}]
    return [{"role": "assistant", "content": step}, *CLAUDE.user("Go on.")]


EARLIER = CLAUDE.user(lines("paste")) + CLAUDE.work(*"abcdefgh") + CLAUDE.user("And now?")


@pytest.mark.parametrize("strategy", ["distill", "token_budget"])
def test_what_a_compaction_block_replaced_is_not_counted(keeper, strategy):
    history = EARLIER + compacted()
    request = CLAUDE.request(history)
    prepared = keeper.prepare_request("c", request, budget_tokens=500, strategy=strategy)
    assert prepared.request == request and prepared.record is None
    assert prepared.tokens == keeper.append_messages("alone", compacted()).tokens


def test_a_compaction_that_failed_replaces_nothing(keeper):
    failed = keeper.append_messages("failed", EARLIER + compacted(None)).tokens
    assert failed > keeper.append_messages("earlier", EARLIER).tokens


def test_usage_is_about_what_follows_the_compaction(keeper):
    keeper.append_messages("c", EARLIER)
    usage = {"input_tokens": 900, "iterations": [{"type": "message", "input_tokens": 900}]}
    assert 900 < keeper.append_messages("c", compacted(), usage=usage).tokens < 950


def test_a_result_never_points_at_a_copy_that_the_model_cannot_see(keeper):
    same = CLAUDE.exchange("look", lines("seen"))
    history = CLAUDE.user("Go.") + same + compacted() + CLAUDE.exchange("again", lines("seen"))
    prepared = keeper.prepare_request("c", CLAUDE.request(history), budget_tokens=10**6)
    assert prepared.request["messages"] == history


def test_a_cut_gives_its_room_to_what_the_model_sees(keeper):
    request = CLAUDE.request(EARLIER + compacted() + CLAUDE.work(*"ijklmnop"))
    prepared = keeper.prepare_request("c", request, budget_tokens=3000)
    window = prepared.request["messages"]
    assert prepared.fits and providers.faults("anthropic", window) == []
    assert "paste-" not in texts(window) and "So far, so good." in texts(window)
    assert lines("p") in texts(window)
    assert set("abcdefgh") <= set(keeper.list_dropped_tools("c").tools)


def test_resume_still_draws_on_what_a_compaction_replaced(keeper):
    keeper.append_messages("c", EARLIER + compacted())
    text = keeper.resume("c", 2000)
    assert lines("paste") in text and count_tokens(text) <= 2000
