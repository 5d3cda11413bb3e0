"""Frameworks' own message shapes are refused, with advice."""

from dataclasses import dataclass

import pytest
from pydantic import BaseModel

from windowkeeper import InputError


@dataclass
class ModelRequest:
    parts: list


class LangChainMessage(BaseModel):
    type: str
    content: str


SHAPES = {
    "Vercel's call": {"role": "assistant", "content": [{"type": "tool-call", "toolName": "a"}]},
    "Vercel's result": {"role": "tool", "content": [{"type": "tool-result", "toolCallId": "1"}]},
    "Vercel's UI": {"id": "1", "role": "user", "parts": [{"type": "text", "text": "Hi."}]},
    "Pydantic AI, dumped": {"kind": "request", "parts": [{"part_kind": "tool-return"}]},
    "Pydantic AI": ModelRequest([]),
    "LangChain's reply": LangChainMessage(type="ai", content="Hi."),
    "LangChain's result": LangChainMessage(type="tool", content="ok"),
    "LangChain's blocks": {"role": "assistant", "content": [{"type": "tool_call", "id": "1"}]},
    "Agents SDK for JS": {"type": "function_call_result", "callId": "1", "output": "ok"},
    "AutoGen": {"type": "FunctionExecutionResultMessage", "content": []},
    "LlamaIndex": {"role": "assistant", "blocks": [{"block_type": "text", "text": "Hi."}]},
    "Bedrock Converse": {"role": "user", "content": [{"toolResult": {"toolUseId": "1"}}]},
}


@pytest.mark.parametrize("message", SHAPES.values(), ids=SHAPES)
@pytest.mark.parametrize("key", ["messages", "input", "contents", None])
def test_it_is_refused_at_every_door(keeper, key, message):
    with pytest.raises(InputError, match=r"messages\[0\].*as the framework sends them"):
        if key:
            keeper.prepare_request("c", {key: [message]}, budget_tokens=1000)
        else:
            keeper.append_messages("c", [message])
    assert keeper.find_conversation("c") is None


def test_a_block_that_is_merely_new_passes_through(keeper):
    message = {"role": "user", "content": [{"type": "hologram_clip", "data": "x"}]}
    keeper.append_messages("c", [message])
    assert keeper.get_window("c").messages == [message]
