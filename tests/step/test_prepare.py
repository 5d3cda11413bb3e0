"""`prepare_request`: the request is the truth."""

import json
import re
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from copy import deepcopy

import anyio
import pytest
from click.testing import CliRunner
from google.genai import types as gemini
from openai.types.chat import ChatCompletionMessage

from support import providers
from support.chat import lines, spans
from support.dialects import DIALECTS, Call, png, texts
from support.stdio import Refused, serving
from windowkeeper import Distill, InputError, PolicyError, WindowKeeper, count_tokens
from windowkeeper_mcp.main import main

CHAT, ANTHROPIC = DIALECTS["openai-chat"], DIALECTS["anthropic"]
ROOMY = {"budget_tokens": 10**6}
# In another process, since closing the database's file in this one would drop SQLite's locks.
HOLDERS = """import pathlib, sys
files = [f for f in pathlib.Path(sys.argv[1]).rglob("*") if f.is_file()]
print([f.name for f in files if sys.argv[2].encode() in f.read_bytes()])"""
every_dialect = pytest.mark.parametrize("dialect", DIALECTS.values(), ids=DIALECTS)


def sent(keeper, dialect, history, system=None, **options):
    prepared = keeper.prepare_request("c", dialect.request(history, system), **options)
    return prepared.request[dialect.messages_key]


def one(home, query):
    with closing(sqlite3.connect(home / "windowkeeper.db")) as db:
        return db.execute(query).fetchone()[0]


def copies(home, word):
    return one(home, f"SELECT count(*) FROM messages WHERE instr(body, '{word}')")


@every_dialect
def test_a_request_that_fits_comes_back_equal_and_as_a_copy(keeper, dialect):
    request = dialect.request(dialect.user("Go.") + dialect.work("a"), "Be brief.", [("a", "A.")])
    untouched = deepcopy(request)
    prepared = keeper.prepare_request("c", request, **ROOMY)
    assert (prepared.request, prepared.fits, prepared.record) == (request, True, None)
    for message in prepared.request[dialect.messages_key]:
        message.clear()
    assert request == untouched == keeper.prepare_request("c", request).request


@every_dialect
def test_the_system_prompt_and_the_tools_count_against_the_budget(keeper, dialect):
    tools, history = [("a", lines("tool", 450))], dialect.user("Go.") + dialect.work(*"abcdefghij")
    request = dialect.request(history, lines("rule", 50), tools)
    prepared = keeper.prepare_request("c", request, budget_tokens=8000)
    assert count_tokens(texts(request["tools"])) > 4000
    assert count_tokens(texts(prepared.request)) - 200 <= prepared.tokens <= 8000
    assert not keeper.prepare_request("c", request, budget_tokens=4000).fits


@every_dialect
def test_a_changing_system_prompt_is_stored_once_and_has_no_position(keeper, home, dialect):
    history = dialect.user("Go.")
    for minute in (1, 2, 1, 2, 3):
        request = dialect.request(history, f"It is 9:0{minute}.", [("a", "A.")])
        assert keeper.prepare_request("c", request, **ROOMY).request == request
        history = history + dialect.exchange("a", "ok")
    assert one(home, "SELECT count(*) FROM preambles") == 4
    assert one(home, "SELECT count(*) FROM messages") == 9
    assert keeper.find_conversation("c").messages == 9


def test_the_cuts_outlive_a_change_of_the_system_prompt(keeper):
    history = CHAT.user("Go.") + CHAT.work(*"abcdef")
    _, *window = sent(keeper, CHAT, history, "It is 9:01.", budget_tokens=2000)
    assert sent(keeper, CHAT, history, "It is 9:02.") == [*CHAT.system("It is 9:02."), *window]
    assert len(keeper.list_window_records("c").records) == 1


@pytest.mark.parametrize("rewind", [False, True])
def test_append_messages_takes_a_changing_system_prompt_too(keeper, home, rewind):
    history = CHAT.user("Go.")
    for minute in range(8):
        system = CHAT.system(f"It is 9:0{minute}.")
        appended = keeper.append_messages("c", system + history, at=0, rewind=rewind)
        assert (appended.stored, appended.total) == (3 if minute else 2, len(history) + 1)
        keeper.compact_window("c", budget_tokens=3000)
        assert keeper.get_window("c").messages[0] == system[0]
        assert keeper.export("c") == system + history
        history = history + CHAT.work(f"t{minute}")
    assert one(home, "SELECT count(*) FROM messages") == 8 + 15
    assert len(keeper.list_window_records("c").records) < 5


def test_the_two_ways_of_storing_a_system_prompt_can_follow_each_other(keeper, home):
    history = CHAT.user("Go.") + CHAT.work("a")
    keeper.append_messages("c", CHAT.system("One.") + history)
    assert sent(keeper, CHAT, history, "Two.", **ROOMY) == CHAT.system("Two.") + history
    keeper.append_messages("c", CHAT.system("Three.") + history + CHAT.step("Done."), at=0)
    assert keeper.get_window("c").messages == CHAT.system("Three.") + history + CHAT.step("Done.")
    assert copies(home, "a-0001") == 1


def test_identical_system_messages_give_way_and_the_latest_word_stands(keeper):
    rules, other = CHAT.system(lines("rule", 30)), CHAT.system("Answer in French.")
    history = []
    for n in range(20):
        history += rules + CHAT.user(f"Question {n}?") + CHAT.step("Yes.")
    window = sent(keeper, CHAT, history + CHAT.user("Well?"), budget_tokens=2000)
    assert window.count(rules[0]) == 1 and texts(window).count("Question") == 20
    more = other + CHAT.user("So?") + CHAT.work("a") + rules + CHAT.user("And?") + CHAT.work("b")
    window = sent(keeper, CHAT, history + more)
    assert [m for m in window if m["role"] == "system"] == rules + other + rules


@every_dialect
def test_regenerating_sends_nothing_that_was_deleted(keeper, dialect):
    history = dialect.user("Go.") + dialect.work("a")
    sent(keeper, dialect, history + dialect.step("Wrong.") + dialect.user("Hm."), **ROOMY)
    assert sent(keeper, dialect, history) == history
    assert keeper.search_history("Wrong.", "c").hits[0].status == "superseded"


def test_a_message_that_is_edited_early_costs_only_itself(keeper, home):
    work = CHAT.work(*"abcdefgh")
    before = sent(keeper, CHAT, CHAT.user("Go at 9:01.") + work, budget_tokens=2500)
    after = sent(keeper, CHAT, CHAT.user("Go at 9:02.") + work)
    assert json.dumps(after) == json.dumps(before).replace("9:01", "9:02")
    assert one(home, "SELECT count(*) FROM messages") == 2 + len(work)


def test_an_edited_result_never_takes_over_the_file_of_the_old_one(keeper):
    call, old = CHAT.work("a")
    rest = CHAT.step("Seen.") + CHAT.user("Go on.")
    paths = []
    for result in (old, {**old, "content": lines("new")}):
        history = [*CHAT.user("Go."), call, result, *rest]
        paths += spans(texts(sent(keeper, CHAT, history, budget_tokens=400)))[:1]
    first, second = (keeper.read_original(path.partition(":")[0]) for path in paths)
    assert "a-0030" in first and "new-0030" in second


def test_a_message_that_the_caller_changes_in_place_is_noticed(keeper):
    reply = ChatCompletionMessage(role="assistant", content="One.")
    history = [*CHAT.user("Go."), reply, *CHAT.user("And?")]
    sent(keeper, CHAT, history, **ROOMY)
    history[0]["content"], reply.content = "Stop.", "Two."
    assert [message["content"] for message in sent(keeper, CHAT, history)] == [
        "Stop.",
        "Two.",
        "And?",
    ]


@every_dialect
@pytest.mark.parametrize("kept", [6, 7])
def test_a_history_that_slides_is_stored_once_and_stays_valid(keeper, home, dialect, kept):
    history = dialect.user("Go.")
    for n in range(10):
        history += dialect.work(f"t{n}")
        prepared = keeper.prepare_request("c", dialect.request(history[-kept:]), budget_tokens=2000)
        window = prepared.request[dialect.messages_key]
        assert providers.faults(dialect.name, window) == [] and prepared.fits
        assert f"t{n}-0059" in texts(window) and f"t{n - 5}-" not in texts(window)
    assert one(home, "SELECT count(*) FROM messages") == len(history)


def test_falling_back_and_returning_finds_each_providers_window_again(keeper, home):
    histories = {
        d: d.user("Go.") + d.work(*"abcdef") for d in DIALECTS.values() if d.name != "gemini"
    }
    windows = {
        d: sent(keeper, d, history, "Hi.", budget_tokens=2000) for d, history in histories.items()
    }
    rows, records = (
        one(home, "SELECT count(*) FROM messages"),
        keeper.list_window_records("c").records,
    )
    for dialect, history in histories.items():
        usage = CHAT.usage(10**5)  # of the provider before
        assert sent(keeper, dialect, history, "Hi.", usage=usage) == windows[dialect]
    assert one(home, "SELECT count(*) FROM messages") == rows
    for record, (dialect, window) in zip(reversed(records), windows.items(), strict=True):
        then = keeper.get_window("c", at=record.id)
        assert (then.format, then.messages) == (dialect.name, window)
    assert keeper.search_history("a-0007", "c").hits


def test_a_branch_that_is_taken_up_again_is_not_stored_twice(keeper, home):
    start = CHAT.user("Go.")
    branches = [start + CHAT.work(tool, "z") for tool in "ab"]
    for history in branches * 3:
        window = sent(keeper, CHAT, history, budget_tokens=1200)
    assert copies(home, "a-0001") == copies(home, "b-0001") == 1
    first = keeper.list_window_records("c").records[-1]
    assert "b-0" not in texts(keeper.get_window("c", at=first.id).messages) and window


@every_dialect
def test_a_call_that_was_stopped_gets_an_answer_until_its_result_comes(keeper, dialect):
    done, stopped = Call("quick", "1"), Call("slow", "2")
    history = (
        dialect.user("Go.") + dialect.step("", [done, stopped]) + dialect.results([(done, "ok")])
    )
    assert sent(keeper, dialect, history, **ROOMY) == history  # it may be in flight
    history += dialect.user("Stop.")
    window = sent(keeper, dialect, history)
    assert providers.faults(dialect.name, window) == []
    assert texts(window).count("[... no result came for this call]") == 1
    window = sent(keeper, dialect, history + dialect.results([(stopped, "At last.")]))
    assert providers.faults(dialect.name, window) == [] and "no result" not in texts(window)
    assert keeper.export("c")[: len(history)] == history


def test_a_stopped_call_is_not_held_for_ever(keeper):
    history = CHAT.user(lines("go")) + CHAT.step("", [Call("slow", "1")]) + CHAT.user("Stop.")
    policy = {"strategy": "sliding_window", "keep_recent_turns": 1}
    assert "slow" not in texts(sent(keeper, CHAT, history + CHAT.work("a"), **policy))


@pytest.mark.parametrize(
    ("format", "call"),
    [
        ("openai-responses", {"type": "computer_call", "call_id": "1", "action": {}}),
        (
            "anthropic",
            {
                "role": "assistant",
                "content": [
                    {"type": "server_tool_use", "id": "1", "name": "web_search", "input": {}}
                ],
            },
        ),
    ],
)
def test_a_stopped_call_that_no_text_can_answer_is_left_out(keeper, format, call):
    dialect = DIALECTS[format]
    before, after = dialect.user("Go."), dialect.user("Stop.")
    assert sent(keeper, dialect, [*before, call, *after], **ROOMY) == before + after


def thinking_run(keeper, thinking, steps=16, system=lambda step: None, **more):
    """Yields each window. The model signs what it was sent, as the newest ones do."""
    history = ANTHROPIC.user("Go.")
    for step in range(steps):
        request = ANTHROPIC.request(history, system(step)) | {"thinking": {"type": thinking}} | more
        window = keeper.prepare_request("c", request, budget_tokens=3000).request["messages"]
        yield window
        thinks = thinking == "adaptive" or not step
        signature = thinks and providers.sign(window, f"s{step}")
        history = history + ANTHROPIC.exchange("look", lines(f"t{step}"), signature)


@pytest.mark.parametrize(
    ("thinking", "mode"), [("enabled", "manual"), ("adaptive", "prefix_checked")]
)
def test_the_thinking_mode_is_read_from_the_request(keeper, thinking, mode):
    for window in thinking_run(keeper, thinking):
        assert providers.faults("anthropic", window, mode) == []
    assert keeper.list_window_records("c").records[0].policy["thinking"] == mode


@pytest.mark.parametrize(
    ("model", "stays"), [("claude-opus-5-5", False), ("claude-opus-4-6", True)]
)
def test_thinking_that_was_signed_under_another_system_prompt(keeper, model, stays):
    *_, window = thinking_run(keeper, "adaptive", 3, "It is {}.".format, model=model)
    assert ("Let me see." in texts(window)) == stays


def test_cache_marks_are_where_this_request_has_them(keeper):
    history = ANTHROPIC.user([{"type": "text", "text": "Go."}])
    for tool in "abcdefgh":
        history = history + ANTHROPIC.work(tool)
        marked = deepcopy(history)
        marked[-1]["content"][-1]["cache_control"] = {"type": "ephemeral"}
        window = sent(keeper, ANTHROPIC, marked, budget_tokens=3000)
        assert window[-1] == marked[-1] and json.dumps(window).count("cache_control") == 1


def test_usage_refines_the_count_and_a_retry_does_not_apply_it_twice(keeper):
    history = CHAT.user("Go.") + CHAT.work("a")
    ours = keeper.prepare_request("c", CHAT.request(history), budget_tokens=3000).tokens
    request, usage = CHAT.request(history + CHAT.work("b")), CHAT.usage(ours + 1500)
    prepared = keeper.prepare_request("c", request, usage=usage)
    assert prepared.record.measured_tokens == ours + 1500 and prepared.fits
    assert keeper.prepare_request("c", request, usage=usage).tokens == prepared.tokens


@pytest.mark.parametrize("change", ["insert", "forget", "branch"])
def test_usage_is_ignored_when_it_may_be_about_another_window(keeper, change):
    history = CHAT.user("Go.") + CHAT.work(*"abcdefghij")
    usage = CHAT.usage(
        keeper.prepare_request("c", CHAT.request(history), budget_tokens=3000).tokens
    )
    if change == "forget":
        keeper.forget("c")
    history = {"insert": CHAT.user("First.") + history, "branch": history[:1]}.get(change, history)
    request = CHAT.request(history + CHAT.work("k"))
    prepared = keeper.prepare_request("c", request, usage=usage, budget_tokens=3000)
    assert prepared.tokens == pytest.approx(count_tokens(texts(prepared.request)), rel=0.1)


DISCARD = {"strategy": "token_budget", "budget_tokens": 2000, "keep_recent_turns": 1}
DISCARD |= {"retention": "discard", "keep_last_tool_results": 0}


def test_going_back_to_an_erased_turn_takes_its_text_from_the_request(keeper):
    start = CHAT.user("Find the crate.")
    window = sent(keeper, CHAT, start + CHAT.work(*"abc") + CHAT.user("Stop."), **DISCARD)
    assert "crate" not in texts(window)
    assert sent(keeper, CHAT, start) == start


@pytest.mark.parametrize("change", ["slide", "edit", "fall back"])
def test_discard_erases_what_a_request_supersedes(keeper, home, change):
    rest = CHAT.step("Noted.") + CHAT.user("Go on.")
    sent(keeper, CHAT, CHAT.user("The code is zebra7.") + rest, "It is zebra7 o'clock.", **DISCARD)
    dialect = DIALECTS["gemini"] if change == "fall back" else CHAT
    history = {"slide": rest, "edit": CHAT.user("The code is gone.") + rest}
    sent(keeper, dialect, history.get(change, dialect.user("Go on.")), "It is late.")
    grep = [sys.executable, "-c", HOLDERS, home, "zebra7"]
    assert subprocess.check_output(grep, text=True).strip() == "[]"


def test_a_first_message_with_the_time_in_it_is_not_summarised_at_every_call(home):
    prompts, history = [], []
    with WindowKeeper(home, summarizer=lambda prompt: prompts.append(prompt) or "Done.") as keeper:
        for minute in range(30):
            history += CHAT.step("Yes.") + CHAT.user(lines(f"q{minute}", 20))
            options = {"strategy": "summarize_oldest", "budget_tokens": 3000}
            sent(keeper, CHAT, CHAT.user(f"It is 9:{minute}.") + history, **options)
    assert 2 <= len(prompts) <= 6


def test_a_span_leaves_out_a_turn_that_was_deleted(keeper):
    history = CHAT.user("Go.") + CHAT.work(*"abcde")
    policy = {"strategy": "sliding_window", "keep_recent_turns": 1, "keep_last_tool_results": 0}
    sent(keeper, CHAT, history, **policy)
    (span,) = spans(texts(sent(keeper, CHAT, history[:3] + history[5:])))
    assert set(re.findall(r"(\w)-0001", keeper.read_original(span))) == set("acd")


def test_a_changing_system_prompt_costs_the_cache_in_both_bills(keeper):
    history = CHAT.user("Go.")
    for minute in range(5):
        sent(keeper, CHAT, history, f"{lines('rule')} It is 9:0{minute}.", **ROOMY)
        history = history + CHAT.work(f"t{minute}")
    savings = keeper.stats("c").total
    assert savings.saved == 0 and savings.bill == pytest.approx(1.25 * savings.sent_tokens, abs=1)


def test_requests_as_the_sdks_take_them(keeper):
    def look(path: str) -> str:
        """Looks at a file."""

    config = gemini.GenerateContentConfig(system_instruction=lines("rule"), tools=[look])
    request = {"model": "m", "contents": "Go.", "config": config}
    prepared = keeper.prepare_request("g", request, **ROOMY)
    assert prepared.request == request and prepared.tokens > count_tokens(lines("rule"))
    parts = ["Look.", gemini.Part.from_bytes(data=png(9, 9), mime_type="image/png")]
    (content,) = keeper.prepare_request("p", {"contents": parts}, **ROOMY).request["contents"]
    assert content["parts"][0] == {"text": "Look."} and len(content["parts"]) == 2
    assert keeper.prepare_request("r", {"input": "Go."}, **ROOMY).request == {"input": "Go."}


@pytest.mark.parametrize(
    ("request_", "fault"),
    [
        ([{"role": "user", "content": "Go."}], "request must be the body"),
        ({"model": "m"}, "under one of messages, input, contents; it has none"),
        ({"contents": "Go.", "config": "x"}, "config must be an object"),
        ({"messages": []}, "it has none"),
        ({"messages": "Go."}, "must be an array"),
        ({"input": "Go.", "previous_response_id": "r1"}, "lives with the provider"),
        (
            {"messages": DIALECTS["gemini"].user("Go.")},
            "gemini format, which has them under contents",
        ),
        ({"messages": [*CHAT.system("Hi."), {"role": "user"}]}, r"messages\[1\]"),
    ],
)
def test_a_bad_request_is_explained_and_stores_nothing(keeper, request_, fault):
    with pytest.raises(InputError, match=fault):
        keeper.prepare_request("c", request_, **ROOMY)
    assert keeper.find_conversation("c") is None


def test_a_bad_policy_is_named_and_stores_nothing(keeper):
    with pytest.raises(PolicyError, match=r"^prepare_request: budget_tokens is missing"):
        keeper.prepare_request("c", CHAT.request(CHAT.user("Go.")))
    assert keeper.find_conversation("c") is None


def test_callers_who_share_an_id_each_get_their_own_history(home):
    def call(tool):
        with WindowKeeper(home) as keeper:
            history = CHAT.user("Go.")
            for _ in range(8):
                history = history + CHAT.work(tool)
                shown = texts(sent(keeper, CHAT, history, policy=Distill(budget_tokens=1200)))
                assert {word for word in "ab" if f"{word}-00" in shown} == {tool}

    with ThreadPoolExecutor() as pool:
        list(pool.map(call, "ab"))


def test_async(keeper):
    request = CHAT.request(CHAT.user("Go.") + CHAT.work("a", "b"))
    prepared = anyio.run(lambda: keeper.aprepare_request("c", request, budget_tokens=1000))
    assert prepared.record and prepared.request == keeper.prepare_request("c", request).request


def test_over_mcp():
    request = ANTHROPIC.request(ANTHROPIC.user("Go.") + ANTHROPIC.work("a", "b"), "Be brief.")
    with serving() as server:
        arguments = {"conversation": "c", "request": request, "budget_tokens": 1000}
        reply = json.loads(server.call("prepare_request", **arguments))
        assert list(reply) == ["request", "tokens", "fits", "record"]
        assert reply["request"]["system"] == "Be brief." and reply["tokens"] <= 1000
        assert "a-00" in server.call("read_elided", path=spans(texts(reply["request"]))[0])
        with pytest.raises(Refused, match="there is no argument 'policy'"):
            server.call("prepare_request", **arguments, policy="distill")


def test_compacting_a_file_counts_its_tools_and_reads_its_thinking_mode(tmp_path):
    history = ANTHROPIC.user("Go.") + ANTHROPIC.exchange("a", "ok", "s") + ANTHROPIC.work(*"bcdefg")
    request = ANTHROPIC.request(history, "Hi.", [("a", lines("tool", 100))])
    (file := tmp_path / "request.json").write_text(
        json.dumps(request | {"thinking": {"type": "enabled"}})
    )
    words = ["compact", str(file), "--budget-tokens", "3000", "--output", "-"]
    smaller = json.loads(CliRunner().invoke(main, words).stdout)
    assert count_tokens(texts(smaller)) <= 3000 and smaller["tools"] == request["tools"]
    assert providers.faults("anthropic", smaller["messages"], "manual") == []
