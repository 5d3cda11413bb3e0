"""What reaches the provider, and what comes back, through the proxy and the in-process clients."""

import asyncio
import gzip
import json
import re
import sqlite3
from contextlib import closing

import brotli
import pytest

from support import providers
from support.chat import assistant, lines, spans, step, user
from support.dialects import DIALECTS, Call, texts
from support.stored import history, on_disk
from support.upstream import PATHS, Answer
from windowkeeper import PolicyError, WindowKeeper, count_tokens

MOST = 3200  # the budget, and the roles and ids that `texts` has too
HELLO = {"model": "mock", "messages": [user("Hello.")]}


@pytest.mark.parametrize("format", PATHS)
def test_a_long_run_stays_valid_and_within_the_budget(proxy, keeper, format):
    dialect = DIALECTS[format]
    said = dialect.user("Weigh the crates.")
    for number in range(12):
        said += dialect.exchange("weigh", lines(f"crate{number}"))
        body = dialect.request(said, "Be brief.", [("weigh", "Weighs.")])
        sent = proxy.post(body, format).body
        window = sent.pop(dialect.messages_key)
        assert providers.faults(format, window) == []
        assert count_tokens(texts(window)) <= MOST
        assert sent == {key: body[key] for key in body if key != dialect.messages_key}
    assert spans(texts(window))
    assert all(on_disk(span) for span in spans(texts(window)))
    (conversation,) = proxy.tally.conversations
    assert keeper.export(conversation)[-len(said) :] == said
    assert proxy.tally.managed == 12
    assert proxy.tally.cuts >= 2
    assert proxy.tally.sent_tokens < 12 * 3000 < proxy.tally.whole_tokens


def test_each_door_sends_what_prepare_request_would(door, keeper):
    body = {"model": "mock", "messages": history()}
    sent = door.post(body, id="chat-1")
    assert sent.body == keeper.prepare_request("chat-1", body).request != body
    assert "x-windowkeeper-conversation" not in sent.headers


def test_a_request_that_needs_no_edit_is_the_same_bytes(door, keeper):
    first = '{ "role":"user",\r\n"content": "Gr\\u00fc\\/ß 🌍" }'
    for messages in (first, f"{first} , {json.dumps(assistant('Hi.'))},{first}\n"):
        content = f'\ufeff {{"seed": 1E400, "top_p":1.10, "messages" : [ {messages} ] }}\n'.encode()
        assert door.post(content, id="c").content == content
    assert keeper.export("c") == [user("Grü/ß 🌍"), assistant("Hi."), user("Grü/ß 🌍")]


@pytest.mark.parametrize("format", PATHS)
def test_a_run_within_the_budget_is_never_respelt(client, format):
    dialect = DIALECTS[format]
    said = dialect.user("Weigh.")
    for _ in range(3):
        call = Call("weigh", f"call_{len(said)}")
        said += dialect.step("Now.", [call]) + dialect.results([(call, "7 kg")], "Go on.")
        body = dialect.request(said, "Be brief.", [("weigh", "Weighs.")])
        content = json.dumps(body, indent=3).encode()
        assert client.post(content, format).content == content


def test_an_edit_leaves_the_other_fields_their_bytes(client):
    head, tail = b'{"top_p": 1.10,"messages":', b', "n":12345678901234567890123 }'
    sent = client.post(head + json.dumps(history()).encode() + tail)
    assert sent.content.startswith(head)
    assert sent.content.endswith(tail)
    assert spans(texts(sent.body["messages"]))


def test_a_lone_surrogate_is_stored_and_not_sent(client, keeper):
    sent = client.post({"messages": [user("a \ud83d b")]}, id="c")
    assert providers.faults("openai-chat", sent.body["messages"]) == []
    assert keeper.export("c") == [user("a \ud83d b")]


def test_a_bare_input_is_managed(client, keeper):
    assert client.post({"input": "Hi."}, "openai-responses", "c").body == {"input": "Hi."}
    assert keeper.export("c") == [user("Hi.")]


@pytest.mark.parametrize("encoding", ["gzip", "br"])
def test_a_compressed_request(proxy, encoding):
    pack = {"gzip": gzip.compress, "br": brotli.compress}[encoding]
    headers, short = {"content-encoding": encoding}, pack(json.dumps(HELLO).encode())
    assert proxy.post(short, headers=headers).content == short
    sent = proxy.post(pack(json.dumps({"messages": history()}).encode()), headers=headers)
    assert "content-encoding" not in sent.headers
    assert spans(texts(sent.body))


def test_gemini_behind_a_google_login(client, keeper):
    gemini = DIALECTS["gemini"]
    contents = gemini.user("Weigh.") + gemini.work(*"abcdefgh")
    body = {"model": "m", "request": {"contents": contents, "session_id": "s1"}, "project": "p"}
    sent = client.post(body, "/v1internal:streamGenerateContent?alt=sse").body
    assert spans(texts(sent["request"]["contents"]))
    sent["request"]["contents"] = contents
    assert sent == body
    assert keeper.export("gemini:s1:proxy") == contents


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("GET", "/v1/chat/completions?limit=2"),
        ("POST", "/v1/messages/count_tokens"),
        ("POST", "/v1/threads/t1/messages"),
        ("DELETE", "/v1/files/a%2Fb"),
    ],
)
def test_other_endpoints_pass(proxy, upstream, keeper, method, path):
    content = json.dumps({"messages": history()}).encode()
    proxy.request(method, path, content)
    (received,) = upstream.received
    assert (received.method, received.path, received.content) == (method, path, content)
    assert keeper.unmanaged_calls() == {}


@pytest.mark.parametrize("status", [200, 400, 429, 529])
def test_statuses_headers_and_bodies_pass(door, upstream, status):
    headers = [("Retry-After", "7"), ("Set-Cookie", "a=1"), ("Set-Cookie", "b=2")]
    upstream.model = lambda _: Answer([b"\xff not", b" JSON"], status, headers)
    for _ in range(2):
        sent = door.post(HELLO, headers={"anthropic-beta": "x"})
    assert (door.reply.status_code, door.reply.content) == (status, b"\xff not JSON")
    assert door.reply.headers.get_list("set-cookie") == ["a=1", "b=2"]
    assert door.reply.headers["retry-after"] == "7"
    assert set(map(str.lower, sent.headers)) == {
        *("host", "content-length", "authorization", "anthropic-beta")
    }
    assert len(upstream.received) == 2


@pytest.mark.parametrize(
    ("format", "content", "reason"),
    [
        ("openai-responses", b'{"input":"Hi","previous_response_id":"r"}', "history-with-provider"),
        ("openai-chat", b"", "unknown-body"),
        ("openai-chat", b"\xff\xfe{", "unknown-body"),
        ("openai-chat", b'{"messages": []}', "unknown-body"),
        ("openai-chat", b'{"messages": [{"role":"user","content":"a"},]}', "unknown-body"),
        ("openai-chat", b'{"messages": [{"role":"user","content":"a"}]} x', "unknown-body"),
        ("openai-chat", b'{"messages": [{"role": "system", "content": "a"}]}', "unknown-body"),
        ("anthropic", b'{"messages": [7]}', "unknown-body"),
        ("gemini", b'{"contents": ' + b"[" * 5000, "unknown-body"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_cannot_be_managed_is_sent_unchanged_and_counted(
    client, keeper, format, content, reason
):
    assert client.post(content, format).content == content
    assert keeper.unmanaged_calls() == {reason: 1}


def test_a_locked_store_stops_no_request(home, upstream, keeper):
    keeper.list_conversations()
    body = {"messages": history()}
    hasty = WindowKeeper(lock_timeout_seconds=0.01)
    with hasty, hasty.http_client(budget_tokens=3000) as client:
        with closing(sqlite3.connect(home / "windowkeeper.db")) as other:
            other.execute("BEGIN IMMEDIATE")
            client.post(upstream.url + PATHS["openai-chat"], json=body)
        client.post(upstream.url + PATHS["openai-chat"], json=body)
    assert [received.body == body for received in upstream.received] == [True, False]
    assert keeper.unmanaged_calls() == {"store-unusable": 1}


def test_requests_do_not_queue_behind_a_locked_store(home, upstream, keeper, caplog):
    caplog.set_level("INFO", "windowkeeper")
    keeper.list_conversations()

    async def post_many():
        with WindowKeeper(lock_timeout_seconds=0.2) as hasty:
            async with hasty.async_http_client(budget_tokens=3000) as client:
                url = upstream.url + PATHS["openai-chat"]
                await asyncio.gather(*(client.post(url, json=HELLO) for _ in range(12)))

    with closing(sqlite3.connect(home / "windowkeeper.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        asyncio.run(post_many())
    assert keeper.unmanaged_calls() == {"store-unusable": 12}
    assert "waited its turn" in caplog.text


@pytest.mark.parametrize("id", ["c", None])
def test_only_a_step_with_no_record_skips_the_sync(open_door, keeper, monkeypatch, id):
    writes, connect = [], sqlite3.connect  # each table that is added to, with the sync's level

    def traced(*arguments, **settings):
        db, levels = connect(*arguments, **settings), []

        def note(sql):
            levels.extend(re.findall(r"PRAGMA synchronous = (\w+)", sql))
            writes.extend((name, levels[-1]) for name in re.findall(r"^INSERT INTO (\w+)", sql))

        db.set_trace_callback(note)
        return db

    monkeypatch.setattr(sqlite3, "connect", traced)
    keeper.list_conversations()
    writes.clear()
    door, said = open_door("client"), history()
    door.post({"messages": said[:3]}, id=id)
    assert spans(texts(door.post({"messages": said}, id=id).body))
    assert {level for name, level in writes if name == "messages"} == {"NORMAL"}
    assert {level for name, level in writes if name in ("records", "windows")} == {"FULL"}


def test_keys_pass_and_are_neither_stored_nor_logged(proxy, home, caplog):
    caplog.set_level("DEBUG", "windowkeeper")
    key = "sk-very-secret"
    for body in ({"messages": history()}, b"{"):
        sent = proxy.post(body, f"/v1/chat/completions?key={key}", key=key)
        assert sent.headers["authorization"] == f"Bearer {key}"
        assert sent.path.endswith(key)
    assert "unknown-body" in caplog.text
    assert key not in caplog.text
    assert not [f for f in home.rglob("*") if f.is_file() and key.encode() in f.read_bytes()]


def events(*data):
    """A stream, in chunks that end anywhere."""
    stream = "".join(f"event: x\r\ndata: {json.dumps(one)}\r\n\r\n" for one in data).encode()
    return [stream[start : start + 4999] for start in range(0, len(stream), 4999)]


TALK = [{"delta": '"usage": {"prompt_tokens": 5, "input_tokens": 5}' * 40}] * 90
CACHED = {"input_tokens": 34, "cache_read_input_tokens": 1200}
WHOLE = json.dumps({"choices": [], "usage": {"prompt_tokens": 1234}}, indent=2).encode()
REPLIES = {
    "whole": ("openai-chat", Answer([WHOLE])),
    "gzip": ("openai-chat", Answer([gzip.compress(WHOLE)], 200, [("Content-Encoding", "gzip")])),
    "br": ("openai-chat", Answer([brotli.compress(WHOLE)], 200, [("Content-Encoding", "br")])),
    "chat": ("openai-chat", Answer(events(*TALK, {"usage": {"prompt_tokens": 1234}}))),
    "responses": (
        "openai-responses",
        Answer(events({"usage": None}, *TALK, {"response": {"usage": {"input_tokens": 1234}}})),
    ),
    "anthropic": (
        "anthropic",
        Answer(events({"message": {"usage": CACHED}}, *TALK, {"usage": {"output_tokens": 9}})),
    ),
    "anthropic with a search": (
        "anthropic",
        Answer(
            events(
                {"message": {"usage": CACHED}},
                {"usage": {"input_tokens": 9000, "server_tool_use": {"web_search_requests": 1}}},
            )
        ),
    ),
    "gemini": ("gemini", Answer(events(*TALK, {"usageMetadata": {"promptTokenCount": 1234}}))),
}


def measured(home):
    with closing(sqlite3.connect(home / "windowkeeper.db")) as db:
        return db.execute("SELECT max(measured_tokens) FROM model_calls").fetchone()[0]


@pytest.mark.parametrize(("format", "answer"), REPLIES.values(), ids=REPLIES)
def test_usage_is_read_from_the_reply(client, upstream, home, format, answer):
    dialect, upstream.model = DIALECTS[format], lambda _: answer
    said = dialect.user(lines("crate"))
    client.post(dialect.request(said), format)
    client.post(dialect.request(said + dialect.exchange("weigh", "7 kg")), format)
    assert measured(home) == 1234


def test_each_door_reads_usage(door, upstream, home):
    upstream.model = lambda _: REPLIES["chat"][1]
    door.post(HELLO)
    assert door.reply.content == b"".join(REPLIES["chat"][1].chunks)
    door.post({"messages": HELLO["messages"] + step("weigh", "7 kg")})
    assert measured(home) == 1234


def test_a_report_that_cannot_be_of_the_whole_prompt_does_not_lift_the_budget(client, upstream):
    upstream.model = lambda _: Answer([b'{"usage": {"prompt_tokens": 100}}'])
    said = history(12)
    for end in range(3, len(said) + 1, 2):
        assert count_tokens(texts(client.post({"messages": said[:end]}).body)) <= MOST


REFUSALS = {
    "anthropic": (400, "prompt is too long: {size} tokens > {limit} maximum"),
    "openai": (
        400,
        "This model's maximum context length is {limit} tokens. However, your messages resulted in "
        "{size} tokens.",
    ),
    "responses": (400, "Your input exceeds the context window of this model."),
    "gemini": (
        400,
        "The input token count ({size}) exceeds the maximum number of tokens allowed ({limit}).",
    ),
    "a gateway": (413, "<h1>Too big</h1>"),
}


def refusing(limit, status=400, message=REFUSALS["anthropic"][1]):
    def model(received):
        size = count_tokens(texts(received.body))
        error = json.dumps({"error": {"message": message.format(size=size, limit=limit)}})
        answer = Answer([gzip.compress(error.encode())], status, [("Content-Encoding", "gzip")])
        return answer if size > limit else Answer()

    return model


@pytest.mark.parametrize("refusal", REFUSALS.values(), ids=REFUSALS)
def test_a_prompt_that_is_too_long_is_cut_further(client, upstream, refusal):
    upstream.model = refusing(1800, *refusal)
    sent = client.post({"messages": history(3)})
    assert (client.reply.status_code, len(upstream.received)) == (200, 2)
    assert providers.faults("openai-chat", sent.body["messages"]) == []


def test_later_calls_keep_to_the_limit_that_was_learnt(door, upstream):
    upstream.model, said = refusing(1200), history(7)
    for end in range(7, len(said) + 1, 2):
        door.post({"messages": said[:end]})
        assert door.reply.status_code == 200
    assert len(upstream.received) == 1 + 5


def test_a_classic_strategy_is_cut_further_too(open_door, upstream):
    upstream.model = refusing(4000)
    door = open_door("client", strategy="sliding_window", keep_recent_turns=20)
    door.post({"messages": history(12)})
    assert door.reply.status_code == 200


def test_a_refusal_inside_a_stream_lowers_the_next_budget(client, upstream):
    failure = {
        "type": "response.failed",
        "response": {"error": {"code": "context_length_exceeded"}},
    }
    answers = iter([Answer(events(failure)), Answer(), Answer()])
    upstream.model = lambda _: next(answers)
    body = {"messages": history(3)}
    sizes = [len(client.post(body).content) for _ in range(3)]
    assert 0.7 * sizes[0] > sizes[1] == sizes[2]


def test_it_tries_only_once_more(door, upstream):
    upstream.model = refusing(0)
    door.post({"messages": history(3)})
    assert (door.reply.status_code, len(upstream.received)) == (400, 2)
    assert "too long" in door.reply.json()["error"]["message"]


def test_a_prompt_that_cannot_be_cut_is_not_sent_again(client, upstream):
    upstream.model = refusing(0)
    client.post(HELLO)
    assert (client.reply.status_code, len(upstream.received)) == (400, 1)


WITH_THE_REPLY = [
    "This model's maximum context length is 8000 tokens. However, you requested {both} tokens "
    "({size} in the messages, {reply} in the completion).",
    "'max_tokens' is too large: {reply}. This model's maximum context length is 8000 tokens and "
    "your request has {size} input tokens.",
    "input length and `max_tokens` exceed context limit: {size} + {reply} > 8000",
]


@pytest.mark.parametrize("message", WITH_THE_REPLY)
def test_a_limit_that_counts_the_reply_too(client, upstream, message):
    def model(received):
        size, reply = count_tokens(texts(received.body)), received.body["max_tokens"]
        refusal = message.format(size=size, reply=reply, both=size + reply).encode()
        return Answer([refusal], 400) if size + reply > 8000 else Answer()

    upstream.model, said = model, history(3)
    for reply, status in [(9000, 400), (10, 200)]:  # no cut would make room for the first
        assert client.post({"messages": said, "max_tokens": reply}).body["messages"] == said
        assert client.reply.status_code == status
    client.post({"messages": said, "max_tokens": 6800})
    assert (client.reply.status_code, len(upstream.received)) == (200, 4)


def test_a_budget_that_did_not_help_is_not_kept(client, upstream):
    upstream.model = lambda _: Answer(status=413)
    client.post(HELLO)
    upstream.model = lambda _: Answer()
    said = HELLO["messages"] + step("weigh", lines("crate"))
    assert client.post({"model": "mock", "messages": said}).body["messages"] == said


def test_a_new_client_knows_what_the_last_one_learnt(open_door, upstream, home):
    refuses, said = refusing(1800), history(4)
    upstream.model = lambda got: no if (no := refuses(got)).status == 400 else Answer([WHOLE])
    open_door("client").post({"messages": said[:-2]})
    open_door("client").post({"messages": said})
    assert (len(upstream.received), measured(home)) == (3, 1234)


def test_a_bad_policy_is_refused_at_once(keeper):
    with pytest.raises(PolicyError, match=r"http_client: .*budget_tokens"):
        keeper.http_client(budget_tokens=0)
