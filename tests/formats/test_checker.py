"""The checker that the other tests rely on must be able to fail."""

import pytest

from support import providers
from support.dialects import DIALECTS, Anthropic, Blocks, Call, Gemini, Responses, png


@pytest.mark.parametrize("dialect", DIALECTS.values(), ids=DIALECTS)
def test_a_call_or_a_result_alone_is_a_fault(dialect):
    request, call, result = dialect.user("Go.") + dialect.exchange("a", "ok")
    assert providers.faults(dialect.name, [request, call, result]) == []
    assert providers.faults(dialect.name, [request, result])
    assert providers.faults(dialect.name, [request, call, request])


def test_reasoning_and_its_call_need_each_other():
    thought, call, output = Responses().exchange("a", "ok", "sealed")
    assert providers.faults("openai-responses", [call, output])
    without_ids = [{k: v for k, v in item.items() if k != "id"} for item in (thought, call, output)]
    assert providers.faults("openai-responses", without_ids) == []
    assert providers.faults("openai-responses", [thought, *Responses().user("Go.")])


def test_thinking_is_bound_to_what_came_before():
    dialect = Anthropic()
    steps = dialect.exchange("a", "ok", providers.sign(dialect.user("Go."), "a"))
    assert providers.faults("anthropic", dialect.user("Go.") + steps, "prefix_checked") == []
    assert providers.faults("anthropic", dialect.user("Stop.") + steps, "prefix_checked")
    assert providers.faults("anthropic", dialect.user("Go.") + dialect.work("a"), "manual")


CLAUDE, OPENAI, CLICK = Anthropic(), Responses(), Call("click_at", None)
CITING = {
    "type": "text",
    "text": "So.",
    "citations": [CLAUDE.citation(CLAUDE.source("text", "A"), 0)],
}
REFUSED = {
    "101 images": (CLAUDE, CLAUDE.exchange("a", Blocks((png(1, 1),) * 101))),
    "2001 pixels": (CLAUDE, CLAUDE.exchange("a", Blocks((png(2001, 1),) * 21))),
    "bytes": (Gemini(), Gemini().exchange("a", "x" * 20 * 10**6)),
    "citation": (CLAUDE, [{"role": "assistant", "content": [CITING]}, *CLAUDE.user("Go.")]),
    "but is not loaded": (CLAUDE, CLAUDE.work("deferred_a")),
    "was not added": (CLAUDE, CLAUDE.tool_change("removal", "deferred_a")),
    "shares its result": (CLAUDE, CLAUDE.exchange("a", [*CLAUDE.load_tool("b"), CITING])),
    "that is not loaded": (OPENAI, OPENAI.work("deferred_a")),
    "no output": (OPENAI, OPENAI.references("fc_1")),
    "not last": (OPENAI, [{"type": "compaction_trigger"}, *OPENAI.user("Go.")]),
    "url": (Gemini(), Gemini().step("", [CLICK]) + Gemini().responded(CLICK, {"output": ""})),
    "$ref": (Gemini(), Gemini().step("", [CLICK]) + Gemini().responded(CLICK, {"$ref": "shot"})),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_each_rule_finds_its_fault(cause):
    dialect, messages = REFUSED[cause]
    assert cause in str(providers.faults(dialect.name, dialect.user("Go.") + messages))
