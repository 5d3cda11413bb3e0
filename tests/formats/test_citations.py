"""A citation names its source by its place in the request, and a cut changes the places."""

import pytest

from support import providers
from support.chat import lines
from support.dialects import Anthropic

CLAUDE = Anthropic()
KEEPING = {"strategy": "sliding_window", "keep_recent_turns": 2, "keep_tools": ["kept"]}


def answer_after_cut(keeper, steps, citations, policy=KEEPING):
    answer = {"type": "text", "text": "So it is.", "citations": citations}
    history = CLAUDE.user("Go.") + steps + [{"role": "assistant", "content": [answer]}]
    history += CLAUDE.user("Thanks.")
    assert providers.faults("anthropic", history) == []
    window = keeper.prepare_request("c", CLAUDE.request(history), **policy).request["messages"]
    assert window != history and providers.faults("anthropic", window) == []
    assert keeper.export("c") == history
    return window[-2]["content"][-1]


def fetch(tool, source):
    return CLAUDE.exchange(tool, [source]) + CLAUDE.exchange("other", lines("other"))


@pytest.mark.parametrize(
    ("kind", "title", "is_found"),
    [("text", None, True), ("search_result", "B", True), ("pdf", "B", True), ("pdf", None, False)],
)
def test_a_citation_follows_its_source_or_leaves(keeper, kind, title, is_found):
    gone, kept = CLAUDE.source(kind, "Ash floats."), CLAUDE.source(kind, "Oak sinks.", title)
    citations = [CLAUDE.citation(gone, 0), CLAUDE.citation(kept, 1)]
    answer = answer_after_cut(keeper, fetch("gone", gone) + fetch("kept", kept), citations)
    left = {"citations": [CLAUDE.citation(kept, 0)]} if is_found else {}
    assert answer == {"type": "text", "text": "So it is.", **left}


def test_a_source_ahead_of_every_edit_keeps_its_citations(keeper):
    source = CLAUDE.source("pdf", "Oak sinks.")
    citations = [CLAUDE.citation(source, 0)]
    steps = CLAUDE.exchange("kept", [source]) + fetch("kept", CLAUDE.source("pdf", "Ash floats."))
    policy = {"budget_tokens": 500, "keep_tools": ["kept"]}
    assert answer_after_cut(keeper, steps, citations, policy)["citations"] == citations


def test_a_source_that_moves_into_an_earlier_message_is_not_taken_for_the_cited_one(keeper):
    gone, kept = CLAUDE.source("text", "Ash floats."), CLAUDE.source("text", "Oak sinks.")
    steps = CLAUDE.exchange("gone", [gone]) + CLAUDE.user([kept])
    steps[0]["content"][0]["input"] = {"q": lines("long")}
    answer = answer_after_cut(keeper, steps, [CLAUDE.citation(gone, 0)], {"budget_tokens": 250})
    assert "citations" not in answer


def test_a_citation_of_the_web_leaves_with_its_search(keeper):
    page = {"type": "web_search_result", "url": "https://a.example", "encrypted_content": "e"}
    search = [
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": [page]},
    ]
    steps = [{"role": "assistant", "content": search}, *CLAUDE.user("And?"), *CLAUDE.work("a")]
    citation = {"type": "web_search_result_location", "url": page["url"], "encrypted_index": "i"}
    assert "citations" not in answer_after_cut(keeper, steps, [citation])
