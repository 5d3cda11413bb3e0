import json
import random
from itertools import combinations

import pytest
from click.testing import CliRunner

from support import incident
from support.chat import assistant, lines, spans, step, text_of, user
from support.sessions import Codex, save, worked
from support.stdio import serving
from windowkeeper import InputError, count_tokens
from windowkeeper.ledger import trigrams
from windowkeeper_mcp.main import main

DROP = {"strategy": "sliding_window", "keep_recent_turns": 1, "keep_last_tool_results": 0}
TEXT = """\
order ord_7f3a9c21 is late
at src/pay/gateway.py:41
def getUserIdFromToken(token):
if (a->b && !c[0]) { "x" }
支払いが失敗しました
Straße nach İzmir
NEAR(a b) OR title:x* ^100%_
before\0after-nul C:\\new"""


@pytest.fixture(params=["within one", "indexed", "not yet indexed"])
def search(request, keeper, monkeypatch):
    if request.param == "not yet indexed":
        monkeypatch.setattr(trigrams, "catch_up", lambda *_: False)
    everywhere = request.param != "within one"
    return lambda query: keeper.search_history(query, "c", all_conversations=everywhere).hits


def test_a_query_is_text_and_its_span_reads_back(keeper, search):
    keeper.append_messages("c", [user("go"), *step("run", TEXT)])
    queries = [
        ["ord_7f3a9c21", "7F3A9", "late order"],
        ["pay/gateway.py:41"],
        ["UserId", "fromtoken("],
        ["->b &&", '"x"', "["],
        ["失敗", "支払いが"],
        ["STRASSE", "İzmir"],
        ["NEAR(a b) OR", "title:x*", "^100%_"],
        ["after-nul", "e\0af", "C:\\new"],
    ]
    for line, wanted in zip(TEXT.split("\n"), queries, strict=True):
        for query in wanted:
            hit = search(query)[0]
            assert (hit.text, hit.tool, hit.status) == (line, "run", "in window"), query
            assert keeper.read_elided(hit.span).text.rstrip("\n") == line
    for absent in ("ord_*", "order OR nothing", "tool_call_id", "1%0", "\ud800"):
        assert search(absent) == []


def test_it_finds_what_anyone_said_and_what_came_since_the_last_search(keeper, search):
    keeper.append_messages("c", [user("kiwi please"), *step("buy", "done", fruit="kiwi")])
    assert {hit.source for hit in search("kiwi")} == {"user", "call of buy"}
    keeper.append_messages("c", [assistant("one kiwi")])
    assert keeper.read_elided(search("kiwi")[0].span).text == "one kiwi"


def test_the_closest_match_comes_first_whatever_its_age(keeper, search):
    ranked = ["the Retry Limit", "the retry limit", "autoRetry Limits", "limit on retry"]
    for text in ranked:
        keeper.append_messages("c", step("run", text))
    keeper.append_messages("c", step("run", "retry\nlimit"))
    keeper.append_messages("c", step("read_elided", "Retry Limit"))
    assert [hit.text for hit in search("Retry Limit")] == [*ranked, "Retry Limit"]


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("mcp__wk__search_history", {"query": "ripe kiwi"}),
        ("Bash", {"command": "windowkeeper search 'ripe kiwi'"}),
    ],
)
def test_a_search_finds_neither_itself_nor_an_earlier_reply(keeper, search, tool, arguments):
    keeper.append_messages("c", [user("go"), *step("buy", "a ripe kiwi")])
    reply = str(keeper.search_history("kiwi", all_conversations=True))
    assert reply.startswith("a ripe kiwi ")
    keeper.append_messages("c", [*step(tool, reply, **arguments), step(tool, "", **arguments)[0]])
    assert [hit.source for hit in search("kiwi")] == ["buy"]


def test_another_servers_search_is_found(keeper, search):
    keeper.append_messages("c", step("browser_search_history", "kiwi recipes"))
    assert [hit.text for hit in search("kiwi")] == ["kiwi recipes"]


def test_words_on_different_lines_are_found_if_no_line_has_them_all(keeper, search):
    keeper.append_messages("c", [*step("a", "name: billing\nport: 8443"), *step("b", "billing")])
    assert [hit.text for hit in search("billing 8443")] == ["name: billing", "port: 8443"]


def test_a_hit_in_long_json_is_one_record_and_in_a_long_line_a_stretch(keeper, search):
    records = json.dumps([{"id": f"u{n}", "n": n} for n in range(300)], separators=(",", ":"))
    keeper.append_messages(
        "c", [*step("a", records), *step("b", "x" * 9000 + "needle" + "y" * 900)]
    )
    for query in ('"u123"', '122},{"id":"u123","n":123},'):
        assert '{"id":"u123","n":123},' in [hit.text for hit in search(query)]
    (hit,) = search("NEEDLE")
    assert hit.text == f"…{'x' * 100}needle{'y' * 194}…"


def test_a_hit_says_at_which_record_and_call_it_left(keeper):
    keeper.append_messages("c", [user("go")])
    records = []
    for label in ("first", "second", "third"):
        keeper.append_messages("c", step("run", lines(label)))
        records.append(keeper.compact_window("c", **DROP).record)
    (hit,) = keeper.search_history("first-0007", "c").hits
    assert (hit.status, hit.record, hit.iteration) == ("dropped", records[1].id, 2)
    keeper.append_messages("c", [assistant("instead")], at=5, rewind=True)
    assert keeper.search_history("third-0007", "c").hits[0].status == "superseded"


def test_every_hits_place_agrees_with_the_windows_that_were_sent(keeper):
    sent, records = incident.run(keeper, "c", 30, budget_tokens=4000)
    hits = keeper.search_history("card_declined", "c", limit=99).hits
    hits += keeper.search_history("POST /pay 200 12", "c", limit=99).hits
    assert {hit.status for hit in hits} >= {"in window", "elided"}
    left = {record.id: text_of(window) for record, window in records}
    ledger = text_of(keeper.export("c"))
    for hit in (hit for hit in hits if ledger.count(hit.text) == 1):
        assert (hit.text in text_of(sent[-1])) == (hit.status == "in window")
        if hit.record:
            assert not any(hit.text in text for id, text in left.items() if id >= hit.record)
            was_sent = any(hit.text in text_of(window) for window in sent)
            assert not was_sent or hit.text in text_of(sent[hit.iteration - 1])


def test_the_index_misses_nothing_that_a_scan_finds(keeper):
    rng = random.Random(1)
    for n in range(60):
        text = "".join(rng.choices('abAB"\\ \n_é字', k=rng.choice([5, 50, 4000])))
        keeper.append_messages(f"c{n % 3}", step("run", text))
        query = "".join(rng.choices('abA"\\_é字', k=rng.randrange(2, 8))) + "ab"
        each = [keeper.search_history(query, f"c{c}", limit=9999) for c in range(min(3, n + 1))]
        found = keeper.search_history(query, all_conversations=True, limit=9999)
        assert {h.span for h in found.hits} == {h.span for one in each for h in one.hits}


def test_any_part_of_a_long_number_is_found(keeper, search):
    line = "id=90004821337790x"
    keeper.append_messages("c", step("run", line))
    for start, end in combinations(range(len(line) + 1), 2):
        assert [hit.text for hit in search(line[start:end])] == [line]


def test_a_common_word_gives_a_short_reply_that_says_there_is_more(keeper):
    keeper.append_messages("c", [*step("old", "an item"), *step("new", lines("a", 500))])
    found = keeper.search_history("item", "c")
    assert len(found.hits) == 20
    assert "old" in {hit.tool for hit in found.hits}
    assert str(found).endswith("narrow the query.")


@pytest.mark.parametrize("query", ["", " \n", "x" * 1001, None])
def test_a_query_that_is_no_text_is_refused(keeper, query):
    with pytest.raises(InputError, match="query is"):
        keeper.search_history(query, all_conversations=True)


def test_a_marker_stands_for_its_conversation(keeper):
    keeper.append_messages("other", step("fetch", lines("page")))
    span = spans(keeper.shorten_result("wrapped", "fetch", {}, lines("page", 400), 300))[0]
    assert [hit.conversation for hit in keeper.search_history("page-0002", span).hits] == [
        "wrapped"
    ]
    assert keeper.list_dropped_tools(span).tools == ["fetch"]
    assert keeper.list_window_records(span).records[0].conversation == "wrapped"


def test_the_tool_stays_in_one_conversation_unless_asked(keeper):
    keeper.append_messages("mine", step("run", "token abc"))
    keeper.append_messages("theirs", step("run", "token xyz"))
    with serving() as session:
        reply = session.call("search_history", query="token", conversation="mine")
        assert "xyz" not in reply
        assert session.call("read_elided", path=reply.split(") ")[1]) == "token abc"
        assert "'theirs'" in session.call("search_history", query="xyz", all_conversations=True)
    printed = CliRunner().invoke(main, ["search", "token", "--conversation", "theirs", "--json"])
    assert [hit["text"] for hit in json.loads(printed.output)] == ["token xyz"]
    assert CliRunner().invoke(main, ["search", "token"]).output.count("token") == 2


@pytest.mark.parametrize(
    ("flags", "tools", "tokens"), [((), 9, 1400), (("--tools=agent",), 5, 500)]
)
def test_the_definitions_stay_within_their_tokens(flags, tools, tokens):
    with serving("serve", *flags) as session:
        listed = session.portal.call(session.client.list_tools).tools
    sent = [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in listed]
    assert len(sent) == tools
    assert count_tokens(json.dumps(sent)) <= tokens


@pytest.mark.parametrize(
    "query", ["日本語", r"C:\src", "ZOË", "Maß", "😀", 'name = "λ"', r"\u65e5\u672c"]
)
def test_what_json_escaped_is_found_as_a_user_would_type_it(keeper, query):
    escaped = json.dumps({"pad": "x" * 400, "note": r'Zoë 日本語 C:\src 😀 name = "λ" Maß'})
    keeper.append_messages("c", [user("go"), *step("fetch", escaped)])
    for scope in ({"conversation": "c"}, {"all_conversations": True}):
        (hit,) = keeper.search_history(query, **scope).hits
        assert r"Zo\u00eb" in hit.text


def test_a_line_is_not_in_the_window_because_a_longer_one_starts_like_it(keeper):
    text = "".join(f"retry {number}\n" for number in range(1, 2000))
    shown = keeper.shorten_result("c", "bash", {}, text, 300).splitlines()
    for line in (f"retry {number}" for number in (*range(1, 200, 6), 19, 1999)):
        hit = keeper.search_history(line, "c", limit=1).hits[0]
        assert (hit.text, hit.status) == (line, "stored" if line in shown else "elided")


def test_a_hosts_window_is_not_said_to_have_a_line(keeper, tmp_path):
    log = worked(Codex(), [lines("saved", 3)])
    keeper.import_file(save(tmp_path / "s.jsonl", log.rows))
    keeper.shorten_result("behind wrap", "fetch", {}, lines("wrapped", 3), 1000)
    for word in ("saved-0001", "wrapped-0001"):
        found = keeper.search_history(word, all_conversations=True)
        assert [hit.status for hit in found.hits] == ["stored"]
        keeper.append_messages("c", step("bash", str(found)))
        assert keeper.search_history(word, all_conversations=True) == found
