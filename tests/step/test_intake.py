"""The SDKs' own objects are stored as the SDKs would send them."""

from datetime import date
from decimal import Decimal

import pydantic
from anthropic import types as claude
from google.genai import _transformers, types as genai
from openai.types import chat, responses

from support.chat import lines
from support.dialects import Anthropic, Chat, Responses, png
from windowkeeper import WindowKeeper

USER = {"role": "user", "content": "Go."}


def test_openai_chat_objects(keeper):
    step, result = Chat().work("a")
    message = chat.ChatCompletionMessage.model_validate(
        step | {"refusal": None, "reasoning_content": "Hm."}
    )
    usage = chat.chat_completion.CompletionUsage(
        prompt_tokens=5000, completion_tokens=1, total_tokens=5001
    )
    assert keeper.append_messages("c", [USER, message, result], usage=usage).tokens > 5000
    assert keeper.get_window("c").messages == [USER, step | {"reasoning_content": "Hm."}, result]


def test_openai_responses_objects_lose_what_the_sdk_parsed_for_itself(keeper):
    thought, call, output = Responses().exchange("a", "ok", "sealed")
    objects = [
        responses.ResponseReasoningItem.model_validate(thought),
        responses.ParsedResponseFunctionToolCall.model_validate(
            call | {"parsed_arguments": {"q": "x"}, "async": True}
        ),
    ]
    keeper.append_messages("c", [USER, *objects, output])
    assert keeper.export("c") == [USER, thought, call | {"async": True}, output]


def test_an_anthropic_reply_is_taken_whole_or_by_its_blocks(keeper):
    step, result = Anthropic().exchange("a", "ok", "signed")
    usage = {"input_tokens": 10, "cache_read_input_tokens": 5000, "output_tokens": 1}
    reply = claude.Message.model_validate(
        step | {"id": "m", "type": "message", "model": "m", "stop_reason": None, "usage": usage}
    )
    assert keeper.append_messages("c", [USER, reply, result], usage=reply.usage).tokens > 5010
    assert keeper.export("c") == [USER, step, result]
    by_blocks = {"role": "assistant", "content": reply.content}
    assert keeper.append_messages("c", [USER, by_blocks], at=0).stored == 0


def test_gemini_objects_keep_their_bytes_through_a_cut_and_a_restart(keeper, home):
    picture = genai.Part.from_bytes(
        data=png(40, 40), mime_type="image/png", media_resolution="MEDIA_RESOLUTION_LOW"
    )
    call = genai.Part(function_call=genai.FunctionCall(name="a"), thought_signature=b"\xff\x00sig")
    result = genai.Part.from_function_response(name="a", response={"output": lines("a", 300)})
    contents = [
        genai.UserContent([genai.Part(text="Go."), picture]),
        genai.ModelContent([call]),
        genai.Content(role="user", parts=[result]),
    ]
    usage = genai.GenerateContentResponseUsageMetadata(
        prompt_token_count=300, traffic_type="ON_DEMAND"
    )
    keeper.append_messages("c", contents, usage=usage)
    assert keeper.compact_window("c", budget_tokens=900).fits
    with WindowKeeper(home) as later:
        sent = [genai.Content.model_validate(m) for m in later.get_window("c").messages]
        assert [c.parts for c in sent[:2]] == [c.parts for c in contents[:2]]
        assert "[... " in sent[2].parts[0].function_response.response["output"]
        assert later.append_messages("c", contents, at=0).stored == 0


def test_neither_the_callers_messages_nor_the_window_are_shared(keeper):
    given = {"role": "user", "content": [{"type": "text", "text": "Go."}]}
    keeper.append_messages("c", [given])
    given["content"].clear()
    keeper.get_window("c").messages[0]["content"][0]["text"] = "Stop."
    assert keeper.get_window("c").messages[0]["content"] == [{"type": "text", "text": "Go."}]


def test_a_parsed_reply_may_hold_what_json_lacks(keeper):
    class Event(pydantic.BaseModel):
        day: date
        price: Decimal
        seats: dict[int, frozenset[str]]

    event = Event(day=date(2027, 1, 1), price="1.50", seats={1: {"a"}})
    reply = chat.ParsedChatCompletionMessage[Event](role="assistant", content="{}", parsed=event)
    keeper.append_messages("c", [USER, reply])
    assert keeper.export("c")[1]["parsed"] == event.model_dump(mode="json")


def test_mistrals_thinking_is_a_chat_message(keeper):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    history = [USER, {"role": "assistant", "content": [thinking, {"type": "text", "text": "Hi."}]}]
    keeper.append_messages("c", history)
    window = keeper.get_window("c")
    assert (window.format, window.messages) == ("openai-chat", history)


def test_gemini_contents_are_grouped_as_its_sdk_groups_them(keeper):
    file = genai.File(name="files/a", uri="https://files.example/a", mime_type="application/pdf")
    call = genai.Part.from_function_call(name="a", args={})
    result = genai.Part.from_function_response(name="a", response={"output": "ok"})
    contents = ["Read it.", file, call, result, ["And this.", file]]
    sent = keeper.prepare_request("c", {"contents": contents}, budget_tokens=9000).request
    read = [(c.role, c.parts) for c in map(genai.Content.model_validate, sent["contents"])]
    assert read == [(c.role, c.parts) for c in _transformers.t_contents(contents)]
