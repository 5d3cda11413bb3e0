"""The checker that the other tests rely on must be able to fail."""

import pytest

from support import providers
from support.dialects import DIALECTS, Anthropic, Responses


@pytest.mark.parametrize("dialect", DIALECTS.values(), ids=DIALECTS)
def test_a_call_or_a_result_alone_is_a_fault(dialect):
    request, call, result = dialect.user("Go.") + dialect.exchange("a", "ok")
    assert providers.faults(dialect.name, [request, call, result]) == []
    assert providers.faults(dialect.name, [request, result])
    assert providers.faults(dialect.name, [request, call, request])


def test_reasoning_and_its_call_need_each_other():
    thought, call, output = Responses().exchange("a", "ok", "sealed")
    assert providers.faults("openai-responses", [call, output])
    assert providers.faults("openai-responses", [thought, *Responses().user("Go.")])


def test_thinking_is_bound_to_what_came_before():
    dialect = Anthropic()
    steps = dialect.exchange("a", "ok", providers.sign(dialect.user("Go."), "a"))
    assert providers.faults("anthropic", dialect.user("Go.") + steps, "prefix_checked") == []
    assert providers.faults("anthropic", dialect.user("Stop.") + steps, "prefix_checked")
    assert providers.faults("anthropic", dialect.user("Go.") + dialect.work("a"), "manual")
