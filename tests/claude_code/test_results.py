"""Tool results in the real Claude Code, through the mod and through the classic hooks."""

import json
import sys
from pathlib import Path

import pytest

from support.chat import spans
from support.claude_code import (
    OURS,
    SUMMARY,
    has_marker,
    listing,
    repeating,
    result_of,
    say,
    sent,
    use,
)
from windowkeeper.elide.marker import parse_span

either_way = pytest.mark.parametrize("mod", [True, False], ids=["mod", "classic"])
HUGE = "seq -f 'row %g is fine' 9000; echo 'ERROR: disk sdb failed'; seq 9000; echo the end"
UNREADABLE = "seq -f '%g of 400' 400 | tr '\\n' '\\r'; echo; seq 9000 | gzip | base64; echo sent"
OTHER_SERVER = """
from mcp.server import MCPServer
server = MCPServer("other")
@server.tool(structured_output=False)
def rows(count: int, same: bool) -> str:
    return "".join(f"order {7 if same else n} was shipped\\n" for n in range(count)) + "the end"
server.run()
"""


def first_path(text):
    return parse_span(next(span for span in spans(text) if span != "path:lines")).path


@either_way
def test_bulky_results_shrink_on_arrival_and_files_stay_exact(machine, stored, mod):
    source = machine.project / "table.py"
    source.write_text("rows.append(the_same_value_again)\n" * 300 + "total = 1\n")
    other = {"mcpServers": {"other": {"command": sys.executable, "args": ["-c", OTHER_SERVER]}}}
    repeats, failing, huge = repeating(), repeating("exit 3"), use("Bash", command=HUGE)
    read, cat = use("Read", file_path=str(source)), use("Bash", command="cat table.py")
    unreadable = use("Bash", command=UNREADABLE)
    edit = use("Edit", file_path=str(source), old_string="total = 1", new_string="total = 2")
    served = [use("mcp__other__rows", count=n, same=n == 500) for n in (500, 2400, 12_000)]
    options = ["--allowedTools", "Edit", "mcp__other", "--mcp-config", json.dumps(other)]
    with machine.plug_in(mod).terminal(*options) as terminal:
        last = terminal.type("Work", failing, repeats, huge, unreadable, read, cat, edit, *served)
    assert not machine.failures()
    for call in [repeats, *[failing] * mod]:  # no classic hook can change a failure
        first_sent = next(r for r in terminal.api.requests if call["id"] in json.dumps(r))
        text = result_of(first_sent, call)
        assert text.count("waiting for the lock") <= 2
        assert Path(first_path(text)).read_text().count("waiting for the lock") == 200
    assert "Exit code 3" in result_of(last, failing)
    excerpt = result_of(last, huge)
    assert "ERROR: disk sdb failed" in excerpt and "the end" in excerpt and len(excerpt) < 8000
    assert "row 4500 is fine" in Path(first_path(excerpt)).read_text()
    shown = result_of(last, unreadable)
    assert "overwritten progress" in shown and "lines of base64" in shown and len(shown) < 600
    assert "400 of 400" in shown and "sent" in shown
    assert "\n150\trows.append" in result_of(last, read) and "301\ttotal" in result_of(last, read)
    assert result_of(last, cat).count("rows.append") == 300
    assert "total = 2" in source.read_text()
    for call in served:
        text = result_of(last, call)
        assert "the end" in text and len(text) < 9000
        assert Path(first_path(text)).read_text().count("was shipped") == call["input"]["count"]
    # Had both acted, an excerpt would be stored as an original.
    assert not has_marker(stored.export(terminal.conversation))
    assert "claude_code_" not in json.dumps(last)


@either_way
def test_each_conversation_reads_and_searches_its_own_and_no_other(machine, stored, mod):
    def reply(terminal, tool, **arguments):
        call = use(tool, **arguments)
        return result_of(terminal.type("Look", call), call)

    def work(terminal, word):
        call = repeating(f"echo {word}-42")
        return first_path(result_of(terminal.type("Work", call), call))

    machine.plug_in(mod)
    with machine.terminal() as one, machine.terminal() as two:
        mine, theirs = work(one, "apple"), work(two, "pear")
        assert "200\twaiting for the lock" in reply(one, "Read", file_path=mine)
        assert "waiting for the lock" in reply(one, OURS + "read_elided", path=f"{mine}:7")
        assert mine in reply(one, OURS + "list_dropped_tools")
        assert theirs in reply(two, OURS + "list_dropped_tools")
        assert "echo pear-42" not in reply(one, OURS + "search_history", query="pear")
        for tool, arguments in [
            ("Read", {"file_path": theirs}),
            ("Read", {"file_path": str(machine.home / "windowkeeper.db-wal")}),
            (OURS + "read_elided", {"path": theirs}),
            (OURS + "search_history", {"query": "pear", "all_conversations": True}),
            (OURS + "list_dropped_tools", {"conversation": two.conversation}),
        ]:
            assert "haven't granted" in reply(one, tool, **arguments)
        one.type("/clear")
        fresh = work(one, "plum")
        lost = reply(one, OURS + "list_dropped_tools")
        assert fresh in lost and mine not in lost
        assert "haven't granted" in reply(one, "Read", file_path=mine)
    assert not machine.failures()


@either_way
def test_a_subagent_has_a_conversation_of_its_own(machine, stored, mod):
    task = use("Agent", description="look", prompt="Find the lock", run_in_background=False)
    inner, lost = repeating(), use(OURS + "list_dropped_tools")
    with machine.plug_in(mod).terminal() as terminal:
        terminal.type("Delegate", task, inner, lost, say("Found it"))
    request = terminal.api.requests[-2]
    assert first_path(result_of(request, inner)) in result_of(request, lost)
    names = [found.conversation for found in stored.list_conversations().conversations]
    (owner,) = [n for n in names if n.endswith(":live") and stored.list_dropped_tools(n).results]
    assert owner != terminal.conversation and not machine.failures()


def test_without_the_mod_the_transcript_is_stored_and_a_notice_follows_the_summary(machine, stored):
    asked = use(OURS + "compact_window", budget_tokens=100_000)
    with machine.plug_in(mod=False).terminal() as terminal:
        before = terminal.type("Trace them", listing("ash"), repeating(), asked)
        terminal.type("/compact")
        after = terminal.type("Go on")
        read = use("Read", file_path=first_path(sent(after)))
        assert "ash-0217" in result_of(terminal.type("Look", read), read)
    assert "cannot shrink the host's live window" in result_of(before, asked)
    assert SUMMARY in sent(after) and "ash-0217" not in sent(after)
    assert not machine.failures()
