"""The stated limits: what is within them is stored, and what is past them is refused at once."""

import json
import sys

import pytest

from support.chat import step, user
from support.stdio import Refused
from support.wire import wired

MEMORY = 2 * 2**30  # bytes of data
PROCESSOR = 40  # seconds


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


@pytest.fixture
def capped():
    """A server that dies if it takes too much memory or time."""
    if sys.platform != "linux":
        pytest.skip("needs prlimit")
    import resource

    with wired() as wire:
        resource.prlimit(wire.process.pid, resource.RLIMIT_DATA, (MEMORY, MEMORY))
        resource.prlimit(wire.process.pid, resource.RLIMIT_CPU, (PROCESSOR, PROCESSOR))
        yield wire


def test_past_a_limit_comes_a_refusal(capped):
    for arguments, cause in [
        ({"messages": step("cat", "x" * (50 * 2**20 + 1))}, r"messages\[1\].*limit is 52,428,800"),
        ({"messages": [user("Hi.")] * 100_001}, "100,001 messages.* takes 100,000"),
        ({"messages": [{**user("Hi."), "extra": nested(300)}]}, "nested more than 200 deep"),
        ({"messages": [user("Hi.")], "conversation": "c" * 1001}, "1 to 1000 characters"),
    ]:
        with pytest.raises(Refused, match=cause):
            capped.call("append_messages", **{"conversation": "c", **arguments})
    assert json.loads(capped.call("list_conversations"))["conversations"] == []


def test_deep_json_within_the_limit_is_kept(capped):
    messages = [{**user("Hi."), "extra": nested(200)}, *step("api", "[" * 9000 + "]" * 9000)]
    capped.call("append_messages", conversation="c", messages=messages)
    assert json.loads(capped.call("get_window", conversation="c"))["messages"] == messages
    assert json.loads(capped.call("compact_window", conversation="c", budget_tokens=300))["fits"]
