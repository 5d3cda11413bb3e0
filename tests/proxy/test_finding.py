"""Which conversation a request is stored in."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.chat import assistant, lines, spans, step, system, user
from support.dialects import DIALECTS, texts
from support.stored import on_disk

CHAT = DIALECTS["openai-chat"]
OPENING = [user("Weigh the crates.")]
SESSIONS = {
    "chat-1": {"x-windowkeeper-conversation": "chat-1"},
    "opencode:s:proxy": {"x-opencode-session-id": "s"},
}


def agent(said, prompt="You weigh crates."):
    return CHAT.request(said, prompt, [("weigh", "Weighs.")])


def title(said):
    return CHAT.request(said, "Write a title.")


def stored(keeper):
    """By id, each history less its system prompt."""
    names = [one.conversation for one in keeper.list_conversations(limit=100).conversations]
    return {name: [m for m in keeper.export(name) if m["role"] != "system"] for name in names}


def assert_stored(keeper, *histories):
    assert sorted(stored(keeper).values(), key=str) == sorted(histories, key=str)


@pytest.mark.parametrize(
    ("headers", "name"),
    [
        ({"X-Windowkeeper-Conversation": "mine", "session-id": "s"}, "mine"),
        ({"X-Windowkeeper-Conversation": "café".encode()}, "café"),
        ({"X-Claude-Code-Session-Id": "s"}, "claude-code:s:proxy"),
        ({"X-Claude-Code-Session-Id": "s", "x-claude-code-agent-id": "a"}, "claude-code:s:a:proxy"),
        ({"session-id": "s", "thread-id": "s"}, "codex:s:proxy"),
        ({"session-id": "s", "thread-id": "t"}, "codex:s:t:proxy"),
        ({"x-opencode-session-id": "t", "x-parent-session-id": "s"}, "opencode:s:t:proxy"),
    ],
)
def test_a_header_names_the_conversation(client, keeper, headers, name):
    client.post(agent(OPENING), headers=headers)
    assert stored(keeper) == {name: OPENING}


def test_an_id_in_the_shape_of_a_hosts_names_that_host(client, keeper):
    client.post(agent(OPENING), id="gemini:s:proxy")
    assert keeper.find_conversation("gemini:s:proxy").host == "gemini"


def test_under_an_id_the_request_is_the_truth(client, keeper):
    first, second = step("weigh", "1 kg"), step("weigh", "2 kg")
    for body in [
        agent(OPENING + first + second, "It is 10:00."),
        agent(OPENING + first, "It is 10:01."),
        agent([*OPENING, assistant("No.")], "It is 10:02."),
        agent([user("A summary.")], "It is 10:02."),
        agent([user("A summary."), *first], "You are in billing now."),
        agent(first + second, "Sources: a, b."),
    ]:
        client.post(body, id="c")
        assert stored(keeper) == {"c": body["messages"][1:]}
    other = DIALECTS["anthropic"]
    said = other.user("Weigh.") + other.work("a")
    client.post(other.request(said, "Be brief.", [("a", "A.")]), "anthropic", "c")
    assert stored(keeper) == {"c": said}


@pytest.mark.parametrize("name", SESSIONS)
@pytest.mark.parametrize("title_first", [True, False])
@pytest.mark.parametrize("asked", [OPENING, [user("Name this: Weigh the crates.")]])
def test_a_title_call_never_mixes(client, keeper, name, title_first, asked):
    said = OPENING + step("weigh", "1 kg")
    summary = [*said, user("Sum up.")]
    opening = [title(asked), agent(OPENING)][:: 1 if title_first else -1]
    for body in [*opening, agent(said), title(summary)]:
        client.post(body, headers=SESSIONS[name])
    assert stored(keeper)[name] == said
    assert summary in stored(keeper).values()
    assert keeper.search_history("Name this", name).hits == []
    assert [one.conversation for one in keeper.list_sessions()] == [name]
    keeper.forget(name)
    assert stored(keeper) == {}


@pytest.mark.parametrize("id", ["c", None])
@pytest.mark.parametrize("task", [OPENING, [user("Weigh one crate.")]])
def test_a_subagent_with_no_id_of_its_own_never_mixes(client, keeper, id, task):
    main, sub = list(OPENING), list(task)
    for number in range(3):
        client.post(agent(main), id=id)
        client.post(agent(sub, "You are a helper."), id=id)
        if number < 2:
            main, sub = main + step("weigh", "main"), sub + step("weigh", "sub")
    assert_stored(keeper, main, sub)


def test_with_no_id_a_history_goes_on_through_retries_restarts_and_new_prompts(open_door, keeper):
    said = list(OPENING)
    for prompt in ["It is 10:00.", "It is 10:01.", "You are in billing now."]:
        door = open_door("client")
        for _ in range(2):
            door.post(agent(said, prompt))
        assert_stored(keeper, said)
        said = said + step("weigh", "1 kg")


def test_with_no_id_nothing_is_ever_rewound(client, keeper):
    first = OPENING + step("weigh", "1 kg")
    long, other = first + step("weigh", "2 kg"), first + step("weigh", "3 kg")
    for said in (long, other, first):
        client.post(agent(said))
    assert_stored(keeper, long, other, first)


def test_a_running_conversation_is_found_however_many_open_alike(client, keeper, monkeypatch):
    monkeypatch.setattr("windowkeeper.ledger.lineage.NEWEST", 2)
    said = OPENING + step("weigh", "1 kg") + step("weigh", "2 kg")
    client.post(agent(said))
    for _ in range(3):
        client.post(agent(OPENING + step("weigh", "other")))
    client.post(agent(longer := said + step("weigh", "3 kg")))
    assert longer in stored(keeper).values()
    assert said not in stored(keeper).values()


def test_another_key_is_another_conversation(client, keeper):
    longer = OPENING + step("weigh", "1 kg")
    client.post(agent(OPENING), key="ada")
    client.post(agent(longer), key="bob")
    assert_stored(keeper, OPENING, longer)


def test_users_who_share_an_opening_never_meet_each_others_text(open_door, keeper, upstream):
    doors = [open_door("proxy"), open_door("proxy")]  # as two processes on one home would be
    users = ["ada", "bob", "cyd", "dee", "eve", "fay"]

    def run(name):
        said = [system("You weigh crates."), *OPENING]
        for number in range(6):
            doors[users.index(name) % 2].post({"user": name, "messages": said})
            last, said = said, said + step("weigh", lines(f"{name}_crate{number}"))
        return last[1:]

    with ThreadPoolExecutor(len(users)) as pool:
        assert_stored(keeper, *pool.map(run, users))
    assert keeper.unmanaged_calls() == {}
    seen = set()
    for body in (received.body for received in upstream.received):
        for span in spans(texts(body)):
            whole_file = on_disk(span.rpartition(":")[0] or span)
            assert {name for name in users if f"{name}_crate" in whole_file} == {body["user"]}
            seen.add(body["user"])
    assert seen == set(users)


@pytest.mark.parametrize("id", ["c", None])
def test_a_title_call_never_mixes_with_a_chat_that_has_no_tools(client, keeper, id):
    said = [*OPENING, assistant("Which?"), user("All.")]
    asked, later = [*said, assistant("7 kg."), user("Name it.")], [assistant("7 kg."), user("Why?")]
    client.post(CHAT.request(said, "You weigh crates."), id=id)
    client.post(title(asked), id=id)
    client.post(CHAT.request(said + later, "You are in billing now."), id=id)
    assert_stored(keeper, said + later, asked)


@pytest.mark.parametrize(
    "headers",
    [{"x-claude-code-session-id": "s"}, {"x-windowkeeper-conversation": "gemini:s:proxy"}],
)
@pytest.mark.parametrize("opening", [[], [user("You are in /depot.")]])
def test_agents_with_one_preamble_in_one_session_never_mix(client, keeper, headers, opening):
    histories = [[*opening, user(f"Weigh row {row}.")] for row in "abc"]
    for number in range(3):
        for row, said in enumerate(histories):
            said += step("weigh", f"{row}: {number} kg") if number else []
            client.post(agent(said), headers=headers)
    assert_stored(keeper, *histories)
    (session,) = keeper.list_sessions()
    assert stored(keeper)[session.conversation] == histories[0]


def test_a_hosts_session_is_followed_through_its_own_changes(client, keeper):
    first, resumed = step("weigh", "1 kg"), [user("You are in /yard."), *OPENING]
    for said in [
        [user("You are in /depot."), *OPENING],
        resumed + first + step("weigh", "2 kg"),
        resumed + first,
        [user("This session is being continued from a previous conversation. It was 1 kg.")],
    ]:
        client.post(agent(said), headers={"x-claude-code-session-id": "s"})
        assert stored(keeper) == {"claude-code:s:proxy": said}


def test_a_header_for_each_agent_is_believed(client, keeper):
    for said in (OPENING + step("weigh", "1 kg"), [user("A summary.")]):
        client.post(agent(said), headers={"session-id": "s", "thread-id": "s"})
        assert stored(keeper) == {"codex:s:proxy": said}
