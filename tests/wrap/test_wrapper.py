import json
import sqlite3
import sys

import pytest

from support.wrapping import LOG, PUPPET, original, text_result, wrapping
from windowkeeper import count_tokens

TEXT_SCHEMA = {"type": "object", "properties": {"out": {"type": "string"}}, "required": ["out"]}
LIST_SCHEMA = {"type": "object", "properties": {"rows": {"type": "array"}}, "required": ["rows"]}
ROWS = [{"id": f"ord_{n * 7919:x}", "cents": n} for n in range(1500)]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """One proxy for the tests that need no options: loading the library takes a second."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WINDOWKEEPER_HOME", str(tmp_path_factory.mktemp("wk")))
        with wrapping("--max-tokens", "1000") as client:
            yield client


def only_text(result):
    (block,) = result["content"]
    return block["text"]


@pytest.mark.parametrize(
    "line",
    [
        '{ "id": ID, "result": {"n": 123456789012345678901234567890, "x": 1.50}, "new": 1 }\r\n',
        '{"jsonrpc":"2.0","id":ID,"error":{"code":-1,"message":"' + "long " * 5000 + '"}}\n',
        '{"jsonrpc":"2.0","id":ID,"result":{"content":"no list"}}\n',
        '{"jsonrpc":"2.0","id":ID,"result":{"content":7}}\n',
        '{"jsonrpc":"2.0","id":ID,"result":{"content":[{"type":"text","text":"\\ud83d"}]}}\n',
        '{"jsonrpc":"2.0","id":ID,"result":' + json.dumps(text_result("word " * 900)) + "}\n",
        '{"jsonrpc":"2.0","id":ID,"method":"roots/list","result":{}}\n',
        '{"id":[1],"result":{}}\n',
        "Server listening…\n",
        "[" * 5000 + "\n",
    ],
    ids=range(10),
)
def test_what_is_no_bulky_result_passes_byte_for_byte(shared, line):
    line = line.replace("ID", str(shared.sent + 1))
    shared.send("tools/call", name="run", _meta={"line": line})
    assert shared.process.stdout.readline() == line.encode()


def test_lines_that_the_arguments_name_are_kept(shared):
    text = "".join(f"order ord_{n * 7919:x} was paid\n" for n in range(3000))
    lines = text.splitlines(keepends=True)[1000:2000:250]
    excerpt = only_text(shared.call(text_result(text), ids=[line.split()[1] for line in lines]))
    assert all(line in excerpt for line in lines)


def test_a_bulky_result_is_stored_with_its_call_and_a_record(home, keeper):
    with wrapping() as client:
        client.ask("initialize", {"serverInfo": {"name": "../build logs"}})
        assert client.call(text_result("small")) == text_result("small")
        assert not home.exists()
        excerpt = only_text(client.call(text_result(LOG), "logs", day="Monday"))
    assert count_tokens(excerpt) <= 4000
    assert original(excerpt) == LOG
    (stored,) = keeper.list_conversations().conversations
    assert stored.conversation.startswith("wrap-build-logs-")
    (lost,) = keeper.list_dropped_tools(stored.conversation).results
    assert (lost.tool, json.loads(lost.arguments)) == ("logs", {"day": "Monday"})
    (record,) = keeper.list_window_records(stored.conversation).records
    assert record.elided_observations == ["logs"]


def test_a_file_keeps_its_exact_start(shared):
    text = LOG.replace("\n", " \r\n")
    excerpt = only_text(shared.call(text_result(text), "read_text_file", path="a.txt"))
    start, marker = excerpt.split("[... ")
    assert len(start) > 1000
    assert text.startswith(start)
    assert original(marker) == text


def test_images_flags_and_unknown_fields_stay_in_place(shared):
    image = {"type": "image", "mimeType": "image/png", "data": "QUJD" * 50_000}
    resource = {"type": "resource", "resource": {"uri": "repo://a", "text": LOG}}
    note = {"type": "text", "text": "fetched", "annotations": {"priority": 1}}
    result = shared.call({"content": [note, image, resource], "isError": True, "_meta": {"a": 1}})
    excerpt = result["content"].pop()["resource"]
    assert result == {"content": [note, image], "isError": True, "_meta": {"a": 1}}
    assert excerpt["uri"] == "repo://a"
    assert original(excerpt["text"]) == LOG


def test_a_few_blocks_share_the_room_and_many_are_cut_as_one(shared):
    first, second = (b["text"] for b in shared.call(text_result(LOG, LOG.upper()))["content"])
    assert count_tokens(first) + count_tokens(second) <= 1000
    assert (original(first), original(second)) == (LOG, LOG.upper())
    excerpt = only_text(shared.call(text_result(*LOG.splitlines())))
    assert count_tokens(excerpt) <= 1000
    assert original(excerpt) == LOG.rstrip()


def test_a_lone_surrogate_does_not_keep_a_result_from_being_cut(shared):
    assert count_tokens(only_text(shared.call(text_result("\ud83d " + LOG)))) <= 1000


def test_a_schema_of_plain_strings_stays_and_is_met(shared):
    listing = {"tools": [{"name": "plain", "outputSchema": TEXT_SCHEMA}]}
    assert shared.ask("tools/list", listing) == listing
    result = shared.call(text_result(LOG, structuredContent={"out": LOG}), "plain")
    assert result["structuredContent"] == {"out": only_text(result)}
    assert original(only_text(result)) == LOG
    result = shared.call(text_result(structuredContent={"out": "ok", "rows": ROWS}), "plain")
    assert result["structuredContent"] == {"out": "ok"}
    assert json.loads(original(only_text(result)))["rows"] == ROWS


@pytest.mark.parametrize(
    "schema",
    [LIST_SCHEMA, TEXT_SCHEMA | {"properties": {"out": {"type": "string", "pattern": "^job"}}}],
)
def test_a_schema_that_a_cut_could_break_is_not_shown(shared, schema):
    listing = shared.ask("tools/list", {"tools": [{"name": "rows", "outputSchema": schema}]})
    assert listing == {"tools": [{"name": "rows"}]}


@pytest.mark.parametrize(
    "texts", [[json.dumps({"rows": ROWS})], [json.dumps(ROWS)], ["1,500 rows"], []]
)
def test_bulky_structured_content_is_stored_once_and_leaves(shared, texts):
    result = shared.call(text_result(*texts, structuredContent={"rows": ROWS}))
    assert "structuredContent" not in result
    shown = "\n".join(block["text"] for block in result["content"])
    assert count_tokens(shown) <= 1000
    assert json.loads(original(shown)) in (ROWS, {"rows": ROWS})


@pytest.mark.parametrize("names", ["a", "ab"])
def test_structured_strings_fit_with_their_escapes(shared, names):
    text = json.dumps(ROWS, indent=2)
    result = shared.call(text_result(text, structuredContent=dict.fromkeys(names, text)))
    assert count_tokens(json.dumps(result["structuredContent"])) <= 1000


def test_small_structured_content_stays_beside_a_cut_text(shared):
    result = shared.call(text_result(LOG, structuredContent={"rows": ROWS[:2]}))
    assert result["structuredContent"] == {"rows": ROWS[:2]}
    assert original(only_text(result)) == LOG


def test_a_slow_result_is_still_known_after_many_other_calls(shared):
    shared.send("tools/call", name="slow", _meta={"sleep": 0.5, "result": text_result(LOG)})
    for _ in range(100):
        shared.send("tools/call", name="quick", _meta={"result": text_result("ok")})
    texts = sorted((only_text(shared.receive()["result"]) for _ in range(101)), key=len)
    assert texts[:100] == ["ok"] * 100
    assert original(texts[100]) == LOG


def test_a_task_s_result_is_cut_when_it_is_fetched(shared):
    shared.call({"task": {"taskId": "t1", "status": "working"}}, "research")
    assert original(only_text(shared.ask("tasks/result", text_result(LOG), taskId="t1"))) == LOG


def test_what_a_marker_leads_to_and_what_feeds_an_app_is_not_cut(shared):
    whole = text_result(LOG)
    path = only_text(shared.call(whole)).rpartition("-> ")[2].partition(":")[0]
    assert shared.call(whole, "read_text_file", path=path) == whole
    assert shared.call(whole, "read_elided") == whole
    app = {"name": "chart", "outputSchema": LIST_SCHEMA, "_meta": {"ui": {"resourceUri": "ui://c"}}}
    assert shared.ask("tools/list", {"tools": [app]}) == {"tools": [app]}
    assert shared.call(whole, "chart") == whole


def test_only_hides_tools_and_exempt_spares_them():
    tools = [{"name": name, "outputSchema": LIST_SCHEMA} for name in ("get_a", "put_a", "list")]
    with wrapping("--only", "get_*", "--only", "list", "--exempt", "get_*") as client:
        listing = client.ask("tools/list", {"tools": tools, "nextCursor": "2"})
        assert listing == {"tools": [tools[0], {"name": "list"}], "nextCursor": "2"}
        assert client.call(text_result(LOG), "get_a") == text_result(LOG)
        client.send("tools/call", name="put_a")
        assert "hidden by --only" in client.receive()["error"]["message"]


def test_max_bytes_holds_however_dense_the_start_is():
    sparse = "".join(f"{' ' * 150}internationalization {n}\n" for n in range(200))
    with wrapping("--max-bytes", "8000") as client:
        for tool, text in [("run", "数据 " + LOG), ("read_file", sparse + LOG), ("run", sparse)]:
            excerpt = only_text(client.call(text_result(text), tool))
            assert len(excerpt.encode()) <= 8000
            assert original(excerpt) == text


@pytest.mark.parametrize(
    "opening",
    [
        {"clientInfo": {"name": "Visual Studio Code"}},
        {"_meta": {"io.modelcontextprotocol/clientInfo": {"name": "Visual Studio Code"}}},
    ],
)
def test_vs_code_gets_under_8_kb_unasked(opening):
    with wrapping() as client:
        client.send("initialize", **opening)
        client.receive()
        assert len(only_text(client.call(text_result(LOG))).encode()) <= 8000


def test_a_locked_store_holds_up_no_other_call_and_loses_nothing(home, keeper):
    keeper.list_conversations()
    with wrapping() as client, sqlite3.connect(home / "windowkeeper.db") as db:
        db.execute("BEGIN IMMEDIATE")
        client.send("tools/call", name="big", _meta={"result": text_result(LOG)})
        client.send("tools/call", name="small", _meta={"sleep": 0.3})
        assert client.receive()["id"] == 2
        db.rollback()
        assert original(only_text(client.receive()["result"])) == LOG


def test_a_result_that_cannot_be_stored_passes_whole(home):
    home.write_text("a file, where a folder should be")
    with wrapping() as client:
        assert client.call(text_result(LOG)) == text_result(LOG)
        assert "'run' was not stored, and passes whole" in client.errors()


def test_where_the_user_chose_discard_a_result_passes_whole_and_is_not_stored(home):
    home.mkdir()
    (home / "config.toml").write_text('strategy = "token_budget"\nretention = "discard"\n')
    with wrapping() as client:
        assert client.call(text_result(LOG)) == text_result(LOG)
        assert "retention is 'discard'" in client.errors()
    assert not list(home.rglob("*.txt"))


def test_secrets_stay_out_of_the_home(home, monkeypatch):
    secrets = ["from-the-environment", "from-the-command", "from-an-address"]
    monkeypatch.setenv("SHOP_API_KEY", secrets[0])
    server = [*PUPPET, "--token", secrets[1], f"postgres://ada:{secrets[2]}@db/shop"]
    with wrapping(server=server) as client:
        assert original(only_text(client.call(text_result(LOG)))) == LOG
        for secret in secrets:
            assert client.call(text_result(LOG + secret)) == text_result(LOG + secret)
        assert client.call(text_result(LOG), key=secrets[0]) == text_result(LOG)
        written = client.errors().encode()
    written += b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert not [word for word in [*secrets, sys.executable] if word.encode() in written]
