import json

import pytest
from anthropic.types import ToolParam
from google.genai.types import Tool
from openai.types.chat import ChatCompletionFunctionTool
from openai.types.responses import FunctionTool
from pydantic import TypeAdapter

from support.chat import lines, notice_in
from support.dialects import Chat
from windowkeeper import ReadElidedTool, SlidingWindow

CHAT = Chat()


@pytest.fixture
def marker(keeper):
    keeper.append_messages("c", CHAT.user("Go.") + CHAT.exchange("a", lines("a", 900)))
    keeper.append_messages("c", CHAT.work("last"))
    keeper.compact_window("c", SlidingWindow(keep_recent_turns=1, keep_last_tool_results=0))
    return notice_in(keeper.get_window("c").messages)


@pytest.mark.parametrize(
    ("format", "kind"),
    [
        ("openai-chat", ChatCompletionFunctionTool),
        ("openai-responses", FunctionTool),
        ("anthropic", ToolParam),
        ("gemini", Tool),
    ],
)
def test_each_sdk_takes_the_definition(keeper, format, kind):
    definition = ReadElidedTool(keeper, "c").definition(format)
    assert "read_elided" in repr(TypeAdapter(kind).validate_python(definition))
    assert '"required": ["path"]' in json.dumps(definition)


def test_a_marker_is_followed_from_json_or_parsed_arguments(keeper, marker):
    tool, arguments = ReadElidedTool(keeper, "c"), {"path": marker, "pattern": "a-0417"}
    assert "a item a-0417 weighs" in tool(arguments) and "a-0418" not in tool(arguments)
    assert tool(json.dumps(arguments | {"cursor": None})) == tool(arguments)


def test_a_long_original_says_how_to_go_on(keeper, marker):
    tool = ReadElidedTool(keeper, "c")
    first = tool({"path": marker})
    cursor = first.rpartition('pass cursor "')[2].partition('"')[0]
    assert "a-0899" not in first and "a-0899" in tool({"path": marker, "cursor": cursor})


def test_another_conversations_files_are_refused(keeper, marker):
    keeper.append_messages("other", CHAT.user("Hi."))
    assert ReadElidedTool(keeper, "other")({"path": marker}).startswith("Error: ")


@pytest.mark.parametrize("arguments", ["{", "[]", "", None, {}, {"path": 7}, {"path": __file__}])
def test_a_mistake_comes_back_as_text(keeper, marker, arguments):
    assert ReadElidedTool(keeper, "c")(arguments).startswith("Error: ")
