"""The tools' contract, through a real client and a real server process."""

import json

import pytest

from support.chat import lines, spans, step, text_of, user
from support.stdio import Refused, serving
from support.stored import history, on_disk
from windowkeeper import WindowKeeper, count_tokens

AGENT_TOOLS = {
    "compact_window",
    "list_dropped_tools",
    "read_elided",
    "search_history",
    "list_window_records",
}
ALL_TOOLS = AGENT_TOOLS | {"prepare_request", "append_messages", "get_window", "list_conversations"}


@pytest.fixture(scope="module")
def shared_home(tmp_path_factory):
    return tmp_path_factory.mktemp("wk")


@pytest.fixture(scope="module", params=["2025-11-25", "2026-07-28"])
def server(request, shared_home):
    mode = "legacy" if request.param == "2025-11-25" else "auto"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WINDOWKEEPER_HOME", str(shared_home))
        with serving(mode=mode) as session:
            assert session.client.protocol_version == request.param
            yield session


@pytest.fixture
def name(request):
    return request.node.name


def ask(server, tool, /, **arguments):
    return json.loads(server.call(tool, **arguments))


def tools_of(server):
    return {tool.name: tool for tool in server.portal.call(server.client.list_tools).tools}


def definition_tokens(tools):
    listed = [tool.model_dump(by_alias=True, exclude_none=True) for tool in tools.values()]
    return count_tokens(json.dumps(listed, separators=(",", ":")))


def test_a_loop_stores_compacts_and_reads_back(server, name):
    messages = history()
    stored = ask(server, "append_messages", conversation=name, messages=messages)
    assert stored == {"stored": 17, "total": 17, "tokens": stored["tokens"]}

    outcome = ask(server, "compact_window", conversation=name, budget_tokens=2000)
    assert outcome.keys() == {"tokens", "fits", "record"}
    assert outcome["fits"]
    assert outcome["tokens"] <= 2000 < outcome["record"]["tokens_before"] == stored["tokens"]
    assert ask(server, "compact_window", conversation=name)["record"] is None

    window = ask(server, "get_window", conversation=name)
    assert window.keys() == {"format", "tokens", "messages"}
    assert (window["format"], window["tokens"]) == ("openai-chat", outcome["tokens"])
    marked = spans(text_of(window["messages"]))
    assert marked
    for span in marked:
        assert server.call("read_elided", path=span) == on_disk(span)

    lost = ask(server, "list_dropped_tools", conversation=name, record=outcome["record"]["id"])
    assert lost.keys() == {"tools", "results"}
    first = lost["results"][0]
    assert first["tool"] == lost["tools"][0] == "tool_0"
    assert first["call"] == messages[2]["tool_call_id"]
    assert first["tokens"] == count_tokens(lines("crate0"))
    assert lines("crate0") in server.call("read_elided", path=first["recover_at"])

    records = ask(server, "list_window_records", conversation=name)
    assert records == {"records": [outcome["record"]], "cursor": None}
    assert ask(server, "list_conversations")["conversations"][0]["conversation"] == name


def test_a_reply_is_sent_once(server):
    reply = server.portal.call(server.client.call_tool, "list_conversations", {})
    assert [block.type for block in reply.content] == ["text"]
    assert reply.structured_content is None


def test_definitions_are_small_and_say_what_each_tool_does(server):
    tools = tools_of(server)
    assert tools.keys() == ALL_TOOLS
    assert definition_tokens(tools) <= 1400
    assert all(tool.title and tool.description for tool in tools.values())
    writers = {n: t.annotations for n, t in tools.items() if not t.annotations.read_only_hint}
    assert {n: hints.destructive_hint for n, hints in writers.items()} == {
        "prepare_request": True,
        "append_messages": False,
        "compact_window": True,
    }


def test_an_agent_gets_fewer_tools_and_cannot_erase(keeper):
    keeper.append_messages("c", history())
    with serving("serve", "--tools", "agent") as agent:
        tools = tools_of(agent)
        assert tools.keys() == AGENT_TOOLS
        assert definition_tokens(tools) <= 500
        options = tools["compact_window"].input_schema["properties"]
        assert options.keys() <= {"conversation", "budget_tokens"}
        with pytest.raises(Refused, match="retention"):
            agent.call("compact_window", conversation="c", budget_tokens=9, retention="discard")
        with pytest.raises(Refused, match="no tool 'get_window'"):
            agent.call("get_window", conversation="c")
    assert keeper.list_window_records().records == []


@pytest.mark.parametrize("tool", sorted(ALL_TOOLS))
def test_an_unknown_argument_is_refused(server, tool):
    server.call("append_messages", conversation="known", messages=[user("Hi.")], at=0)
    takes_id = "conversation" in tools_of(server)[tool].input_schema["properties"]
    with pytest.raises(Refused, match=f"^{tool}: .*budgte"):
        server.call(tool, budgte=5, **({"conversation": "known"} if takes_id else {}))


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("compact_window", {"budget_tokens": 100}),
        ("list_dropped_tools", {}),
        ("list_window_records", {}),
        ("search_history", {"query": "secret"}),
    ],
)
def test_a_conversation_is_never_guessed(server, name, tool, arguments):
    server.call("append_messages", conversation=name, messages=[user("The secret is 4711.")])
    with pytest.raises(Refused, match="recent ids") as refusal:
        server.call(tool, **arguments)
    assert name in str(refusal.value)
    assert "4711" not in str(refusal.value)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"messages": [user("Fine."), {"role": "wizard", "content": ""}]}, r"messages\[1\].*role"),
        ({"messages": [user("Fine."), "text"]}, r"messages\[1\] must be an object"),
        ({"messages": [{"role": "user", "content": 7}]}, r"messages\[0\].*content"),
        ({"messages": json.dumps([user("Fine.")])}, "messages is .*a valid list"),
        ({"messages": None}, "messages is missing"),
        ({"format": "yaml"}, "format is 'yaml'; allowed: openai-chat"),
        ({"at": 3}, "at is 3; allowed: 0 to 0"),
        ({"at": True}, "at is True"),
        ({"usage": {"cost": 1}}, "usage has no prompt size"),
        ({"conversation": "../x"}, r"conversation is '\.\./x'"),
        ({"conversation": ""}, "conversation is ''"),
    ],
)
def test_bad_input_is_explained_and_stores_nothing(server, name, arguments, cause):
    before = server.call("list_conversations")
    with pytest.raises(Refused, match=cause):
        server.call(
            "append_messages", **{"conversation": name, "messages": [user("Fine.")], **arguments}
        )
    assert server.call("list_conversations") == before


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("get_window", {"conversation": "nobody"}, "no conversation 'nobody'; recent ids"),
        ("compact_window", {"budget_tokens": 0}, "compact_window: budget_tokens is 0; allowed"),
        ("list_dropped_tools", {"record": 10**30}, "has no record"),
        ("list_dropped_tools", {"cursor": "next"}, "cursor is 'next'"),
        ("list_window_records", {"cursor": "-1"}, "cursor is '-1'"),
        ("list_window_records", {"since": "yesterday"}, "since is 'yesterday'"),
    ],
)
def test_a_bad_request_is_explained(server, tool, arguments, cause):
    server.call("append_messages", conversation="known", messages=[user("Hi.")], at=0)
    with pytest.raises(Refused, match=cause):
        server.call(tool, **{"conversation": "known", **arguments})


@pytest.mark.parametrize(
    "text", ["a/b\\c", "'; DROP TABLE messages; --", "会話 🦉", '["x"]', "a\0b"]
)
def test_an_id_is_any_text(server, name, text):
    conversation = text + server.client.protocol_version
    server.call("append_messages", conversation=conversation, messages=[user(text)])
    assert ask(server, "get_window", conversation=conversation)["messages"] == [user(text)]
    assert ask(server, "list_conversations")["conversations"][0]["conversation"] == conversation


def test_listings_come_in_pages(server, shared_home, name):
    with WindowKeeper(shared_home) as keeper:
        keeper.append_messages(name, [user("Go.")])
        for n in range(45):
            keeper.append_messages(f"{name}-{n}", [user("Hi.")])
            keeper.append_messages(name, step("weigh", lines(f"crate{n}", 20)))
            keeper.compact_window(name, strategy="sliding_window", keep_recent_turns=1)
        conversations = keeper.list_conversations(limit=1000).conversations
        records = keeper.list_window_records(name, limit=1000).records

    def paged(tool, key, **arguments):
        pages = [ask(server, tool, **arguments)]
        while cursor := pages[-1].get("cursor"):
            pages.append(ask(server, tool, cursor=cursor, **arguments))
        assert len(pages) > 1
        return [item for page in pages for item in page[key]]

    assert paged("list_conversations", "conversations") == [vars(c) for c in conversations]
    assert paged("list_window_records", "records", conversation=name) == [vars(r) for r in records]
    calls = [lost["call"] for lost in paged("list_dropped_tools", "results", conversation=name)]
    assert len(calls) == len(set(calls)) == 44
