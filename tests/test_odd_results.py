"""Empty, media-only and odd results, in every format and through every door."""

import json
import tempfile
from itertools import count
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, example, given, settings, strategies as st

from support import providers
from support.dialects import DIALECTS, Blocks, b64, png
from support.stdio import serving
from support.wrapping import wrapping
from windowkeeper import ReadElidedTool, count_tokens
from windowkeeper_mcp.claude_code.bridge import Bridge
from windowkeeper_mcp.main import main

PICTURE = png(400, 300)
SCRAPS = [
    *("", " ", "\n", "\r", "\r\n", "\t", "\0", "\x1b[31m", "\ufeff", "\u2028", "İ", "🙂", "\\n"),
    *("{", "}", "[", "]", "{}", "[]", '"', '{"a":', "null", "1,2;3|", "@@ -1 +1 @@", "<a>", "x"),
    *("[... ", "[... 3 lines -> /a/1/2.txt:1-3]", "Error: ", "def f():\n", "   1\t"),
]
SCRAP = st.builds(str.__mul__, st.sampled_from(SCRAPS), st.sampled_from([1, 70, 1500]))
TEXTS = st.lists(SCRAP, max_size=3).map("".join)
PICTURES = st.sampled_from([PICTURE, png(1, 1), b"", b"no picture"])
RESULTS = TEXTS | st.lists(TEXTS | PICTURES, max_size=3).map(tuple).map(Blocks)
IN_JSON = [name for name in DIALECTS if name != "gemini-snake-case"]  # that one holds bytes
names = map("c{}".format, count())


def with_odd_results(examples):
    def decorate(test):
        test = given(results=st.lists(RESULTS, min_size=1, max_size=3))(test)
        test = example(results=[Blocks((PICTURE,)), Blocks(()), "", Blocks(("", PICTURE))])(test)
        checks = {"deadline": None, "suppress_health_check": list(HealthCheck)}
        return settings(max_examples=examples, derandomize=True, database=None, **checks)(test)

    return decorate


def steps(dialect, results):
    """What arrives before each model call. Ordinary work follows, so that the odd ones get old."""
    odd = [dialect.exchange("look", result) for result in results]
    return [dialect.user("Look."), *odd, dialect.work("a"), dialect.work("b")]


def joined(lists):
    return [item for items in lists for item in items]


def check(format, window, history):
    """Some of these results are refused as they stand, and a window must add nothing to that."""

    def kinds(messages):
        return {fault.partition(": ")[2] for fault in providers.faults(format, messages)}

    assert kinds(window) <= kinds(history)


@pytest.mark.parametrize("budget", [100_000, 500])
@pytest.mark.parametrize("dialect", DIALECTS.values(), ids=DIALECTS)
@with_odd_results(25)
def test_in_python(keeper, dialect, budget, results):
    name, history = next(names), []
    for messages in steps(dialect, results):
        history += messages
        keeper.append_messages(name, messages, format=dialect.name)
        assert keeper.compact_window(name, budget_tokens=budget).fits
        check(dialect.name, keeper.get_window(name).messages, history)
    assert keeper.export(name) == history
    for lost in keeper.list_dropped_tools(name).results:
        assert not ReadElidedTool(keeper, name)({"path": lost.recover_at}).startswith("Error: the")


@pytest.mark.parametrize("dialect", DIALECTS.values(), ids=DIALECTS)
@with_odd_results(15)
def test_in_a_request(keeper, dialect, results):
    name, history = next(names), []
    for messages in steps(dialect, results):
        history += messages
        prepared = keeper.prepare_request(name, dialect.request(history), budget_tokens=600)
        assert prepared.fits
        check(dialect.name, prepared.request[dialect.messages_key], history)


def test_over_mcp():
    with serving() as server:

        @with_odd_results(8)
        def play(results):
            for dialect in map(DIALECTS.get, IN_JSON):
                name, history = {"conversation": next(names)}, []
                for messages in steps(dialect, results):
                    history += messages
                    server.call("append_messages", **name, messages=messages, format=dialect.name)
                    server.call("compact_window", **name, budget_tokens=2000)
                    window = json.loads(server.call("get_window", **name))
                    assert window["tokens"] <= 2000
                    check(dialect.name, window["messages"], history)
                whole = {"conversation": next(names), "request": dialect.request(history)}
                prepared = json.loads(server.call("prepare_request", **whole, budget_tokens=600))
                check(dialect.name, prepared["request"][dialect.messages_key], history)

        play()


@pytest.mark.parametrize("dialect", [DIALECTS[name] for name in IN_JSON], ids=IN_JSON)
@with_odd_results(5)
def test_on_the_command_line(dialect, results):
    def run(*words):
        outcome = CliRunner().invoke(main, words, catch_exceptions=False)
        assert outcome.exit_code == 0, outcome.output
        return outcome.stdout

    name, history = next(names), joined(steps(dialect, results))
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "run.json")
        file.write_text(json.dumps(history))
        window = run("compact", str(file), "--budget-tokens", "600", "--output", "-")
        check(dialect.name, json.loads(window), history)
        run("replay", str(file), "--budget-tokens", "9000")
        run("import", str(file), "--conversation", name)
    run("compact", name, "--budget-tokens", "600")
    assert "Look." in run("resume", name, "--budget-tokens", "600")
    assert "Look." in run("report", name, "--output", "-")
    assert "Look." in run("search", "Look.", "--conversation", name)
    assert json.loads(run("export", name)) == history


@with_odd_results(25)
def test_one_result_at_a_time(keeper, results):
    for text in (result for result in results if isinstance(result, str)):
        assert count_tokens(keeper.shorten_result("c", "look", {}, text, 100)) <= 100


def test_behind_wrap():
    def block(item):
        if isinstance(item, str):
            return {"type": "text", "text": item}
        return {"type": "image", "mimeType": "image/png", "data": b64(item)}

    with wrapping("--max-tokens", "400") as client:

        @with_odd_results(25)
        def play(results):
            for result in results:
                blocks = list(map(block, result.items if isinstance(result, Blocks) else [result]))
                got = client.call({"content": blocks})["content"]
                assert [b for b in got if "data" in b] == [b for b in blocks if "data" in b]
                assert sum(count_tokens(b.get("text", "")) for b in got) <= 400

        play()
        assert client.errors() == ""


@with_odd_results(25)
def test_in_claude_code(keeper, results):
    dialect, bridge, session = DIALECTS["anthropic"], Bridge(keeper), next(names)
    messages, texts = dialect.user([{"type": "text", "text": "Look."}]), {}

    def tell(event, **facts):
        history = {"messages": messages, "shown": ["Look."], "results": texts, "is_tail": False}
        facts |= {"event": event, "session": session, "history": history}
        return bridge.answer("claude_code_mod", facts)

    for call, answer in steps(dialect, results)[1:] + [dialect.work(tool) for tool in "cdefgh"]:
        messages.append(call)
        (result,) = answer["content"]
        result = tell("result", result=result)["shorter"] or result
        messages += dialect.user([result])
        content = result["content"]
        said = [content] if isinstance(content, str) else [b.get("text", "") for b in content]
        texts[result["tool_use_id"]] = "\n".join(said)
    messages += dialect.step("Done.")
    assert "Look." in [row["text"] for row in tell("compact")["messages"]]
