"""The way back for a model with no file tool."""

import json

import pytest

from support.chat import lines, spans, step, user
from support.dialects import DIALECTS, texts
from support.stored import history
from support.upstream import PATHS
from windowkeeper import SearchHistoryTool

TOOLS = "/v1/windowkeeper/tools/"


def run(door, body, name, arguments, format="openai-chat", **sending):
    asked = len(door.upstream.received)
    door.post({"name": name, "arguments": arguments, "request": body}, TOOLS + format, **sending)
    assert len(door.upstream.received) == asked
    return door.reply.json()["text"]


@pytest.mark.parametrize("id", ["c", None])
def test_reading_and_searching(door, id):
    body = {"messages": history()}
    span = spans(texts(door.post(body, id=id).body))[0]
    assert "weighs" in run(door, body, "read_elided", json.dumps({"path": span}), id=id)
    assert "crate0-0031" in run(door, body, "search_history", {"query": "crate0-0031"}, id=id)


@pytest.mark.parametrize("format", PATHS)
def test_each_format(client, format):
    dialect = DIALECTS[format]
    tools = client.request("GET", TOOLS + format).json()
    assert ["read_elided" in texts(tools[0]), "search_history" in texts(tools[1])] == [True, True]
    body = dialect.request(dialect.user("Weigh.") + dialect.work(*"abcdefgh")) | {"tools": tools}
    client.post(body, format)
    assert "a-0031" in run(client, body, "search_history", {"query": "a-0031"}, format)


@pytest.mark.parametrize("id", ["c", None])
def test_nobody_reaches_another_conversation(client, id):
    opening = {"messages": [user("Weigh the crates.")]}
    client.post(opening, id=id)
    span = spans(texts(client.post({"messages": history()}, id=id).body))[0]
    own = {"messages": opening["messages"] + step("weigh", lines("box"))}
    for body in (opening, own, own):
        assert run(client, body, "read_elided", {"path": span}, id=id).startswith("Error")
        assert "crate0" not in run(client, body, "search_history", {"query": "crate0"}, id=id)
        client.post(body)
    assert "box-0007" in run(client, own, "search_history", {"query": "box-0007"})


def test_mistakes(client, keeper):
    body = {"messages": history(1)}
    client.post(body)
    for arguments in ("{", {}, {"query": 7}):
        assert run(client, body, "search_history", arguments).startswith("Error")
    for content, format in [(b"{", "openai-chat"), ({"name": "rm"}, "gemini")]:
        client.post(content, TOOLS + format)
        assert client.reply.status_code == 400
    assert "openai-chat" in client.request("GET", TOOLS + "gpt").json()["error"]["message"]
    assert "auto:" not in SearchHistoryTool(keeper, "missing")({"query": "crate0"})
