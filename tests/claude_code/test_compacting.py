"""Compaction in the real Claude Code, judged by the requests that it sends."""

import base64
import json
import re
from pathlib import Path

import pytest

from support import providers
from support.chat import spans
from support.claude_code import (
    OURS,
    SUMMARY,
    assert_paired,
    blocks,
    has_marker,
    listing,
    own_part,
    repeating,
    result_of,
    say,
    sent,
    use,
)
from windowkeeper import count_tokens
from windowkeeper.elide.marker import parse_span

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="  # noqa: E501
THOUGHT = {"type": "thinking", "thinking": "let me see", "signature": "c2lnbmVk"}


def behind_markers(text):
    found = []
    for path, first, last in map(parse_span, spans(text)):
        if path.endswith(".txt"):
            found += Path(path).read_text().split("\n")[first - 1 : last]
    return "\n".join(found)


def test_compact_calls_no_model_keeps_the_users_words_and_loses_nothing(machine, stored):
    (machine.project / "CLAUDE.md").write_text("House rule: no tabs.")
    (machine.project / "notes.txt").write_text("a mentioned file")
    (machine.project / "shot.png").write_bytes(base64.b64decode(PNG))
    skill = machine.project / ".claude/skills/deploy/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\ndescription: deploys\n---\nAlways deploy to canary first.")
    calls = [listing(label) for label in ("ash", "birch", "cedar", "dogwood", "elm", "fir")]
    with machine.plug_in().terminal() as terminal:

        def interrupted(_):
            terminal.send("and leave the vendor folder alone")
            return use("Bash", command="sleep 0.3")

        before = terminal.type(
            "Trace the parcels in @notes.txt",
            [THOUGHT, say("Looking."), *calls[:2]],
            use("Skill", skill="deploy"),
            interrupted,
            use("Read", file_path=str(machine.project / "shot.png")),
            use("ToolSearch", query="select:WebFetch"),
            *calls[2:],
            say("All traced."),
        )
        terminal.type("/compact birch-0217")
        after = terminal.type("What next?")

    assert not terminal.api.summaries and not machine.failures()
    assert count_tokens(own_part(after)) <= count_tokens(own_part(before)) / 3
    assert_paired(after)
    for kept in ("Trace the parcels", "leave the vendor folder alone", "canary first", "no tabs"):
        assert sent(after).count(kept) == 1, kept
    assert "birch parcel birch-0217 has left" in sent(after)
    assert "let me see" not in json.dumps(after)
    reachable = sent(after) + behind_markers(sent(after))
    for call in calls:
        assert all(line in reachable for line in result_of(before, call).splitlines())
    assert "a mentioned file" in reachable and "a mentioned file" not in sent(after)
    (picture,) = [span for span in spans(reachable) if span.endswith(".png")]
    assert Path(picture).read_bytes() == base64.b64decode(PNG)
    (record,) = stored.list_window_records(terminal.conversation).records
    figures = f"from {record.tokens_before:,} to {record.tokens_after:,} tokens"
    assert terminal.lines == [f"Compacted the messages {figures}."]

    with machine.terminal("--continue") as later:
        asked = use(OURS + "search_history", query="cedar-0123")
        assert "cedar parcel cedar-0123" in result_of(later.type("Go on", asked), asked)
    assert later.conversation == terminal.conversation
    assert json.dumps(stored.export(later.conversation)).count("Trace the parcels") == 1


def test_twenty_compactions_neither_creep_nor_store_our_edits(machine, stored):
    sizes = []
    with machine.plug_in().terminal() as terminal:
        terminal.type("Start")
        for round in range(20):
            terminal.type("go on", listing(f"lot{round}", 700))
            sizes.append(count_tokens(sent(terminal.api.requests[-2])))
            terminal.type(f"/compact keep lot{round}")
    assert not terminal.api.summaries and len(terminal.lines) == 20
    # Each round leaves the user's two words, and their answer or a note of it.
    assert max(sizes[10:]) <= max(sizes[:10]) + 10 * 25
    assert_paired(terminal.api.requests[-1])
    ledger = json.dumps(stored.export(terminal.conversation))
    assert not has_marker(ledger)
    assert ledger.count('"go on') == 20 and ledger.count("lot3-0500") == 1


def test_a_fork_stores_the_originals_of_the_excerpts_that_it_inherits(machine, stored):
    with machine.plug_in().terminal() as parent:
        parent.type("Trace them", listing("ash"), listing("birch"))
        parent.type("/compact")
        parent.type("Wait for the lock", repeating())
    with machine.terminal("--continue", "--fork-session") as fork:
        before = fork.type("Go on", listing("cedar"))
        lost = next(row for n in range(100, 400) if (row := f"birch-{n:04}") not in sent(before))
        fork.type(f"/compact {lost}")
        after = fork.type("And now?")
    assert fork.conversation != parent.conversation and not machine.failures()
    said = {"messages": stored.export(fork.conversation)}
    results = [block for block in blocks(said) if "tool_use_id" in block]
    assert has_marker(before) and not has_marker(results)
    assert sent(said).count("waiting for the lock\n") == 200
    assert lost not in sent(before) and f"birch parcel {lost}" in sent(after)
    compacted, _ = own_part(after).split("<command-name>")  # the host's echo comes after the cut
    assert count_tokens(compacted) <= count_tokens(own_part(before)) / 3


def test_auto_compaction_in_the_middle_of_a_turn_and_on_a_new_prompt(machine):
    (machine.project / "CLAUDE.md").write_text("House rule: no tabs.")
    calls = [listing(f"lot{number}", 700) for number in range(8)]
    with machine.plug_in().terminal(CLAUDE_CODE_AUTO_COMPACT_WINDOW="100000") as terminal:
        api = terminal.api
        api.count = lambda _: 95_000 if len(api.requests) in (5, 9) else 1000
        terminal.type("Trace the parcels", *calls)
        last = terminal.type("Now the letters")
    assert not api.summaries and len(terminal.lines) == 2
    before, after = api.requests[4:6]
    assert count_tokens(own_part(after)) < count_tokens(own_part(before)) / 2
    assert result_of(after, calls[4]).count("\n") == 699  # not seen yet, so whole
    assert sent(after).count("no tabs") == sent(last).count("no tabs") == 1
    assert sent(last).count("Trace the parcels") == sent(last).count("Now the letters") == 1
    assert_paired(after)
    assert_paired(last)


def test_a_turn_that_loses_its_manual_thinking_goes_on_as_a_new_one(machine, stored):
    def step(call):
        return lambda request: (
            [THOUGHT, call] if providers.opens_a_turn(request["messages"]) else call
        )

    calls = [listing(f"lot{number}", 700) for number in range(10)]
    window = {"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "100000"}
    with machine.plug_in().terminal("--model", "claude-sonnet-4-5", **window) as terminal:
        api = terminal.api
        api.count = lambda _: 95_000 if len(api.requests) in (5, 9) else 1000
        last = terminal.type("Trace the parcels", *map(step, calls))
    assert len(terminal.lines) == 2 and last["thinking"]["type"] == "enabled"
    for request in api.requests:
        assert providers.faults("anthropic", request["messages"], "manual") == []
    assert result_of(api.requests[5], calls[4]).count("\n") == 699
    assert sent(last).count("carry on") == 1
    assert not has_marker(stored.export(terminal.conversation))


def test_where_the_users_words_are_too_many_the_host_summarises_after_all_is_stored(
    machine, stored
):
    essay = " ".join(f"rule-{number} matters." for number in range(3000))
    with machine.plug_in().terminal() as terminal:
        terminal.type(essay, listing("ash", 50))
        terminal.type("/compact")
        after = terminal.type("Go on", *(listing(f"lot{number}") for number in range(3)))
        terminal.type("/compact")
        last = terminal.type("And now?")
    assert len(terminal.api.summaries) == 1 and "Claude Code summarises" in terminal.lines[0]
    assert SUMMARY in sent(after) and essay not in sent(after)
    assert SUMMARY in sent(last)
    for request in (after, last):
        assert essay in behind_markers(sent(request))
    assert not has_marker(stored.export(terminal.conversation))


def test_compact_window_shrinks_the_real_window_when_the_turn_ends(machine):
    asked = use(OURS + "compact_window")
    with machine.plug_in().terminal() as terminal:
        before = terminal.type("Trace them", listing("ash"), listing("birch"), asked)
        terminal.wait()
        after = terminal.type("Go on")
    assert "when this turn ends" in json.loads(result_of(before, asked))["note"]
    assert len(own_part(after)) < len(own_part(before)) / 3 and not terminal.api.summaries


# The mock API cannot make five minutes pass, so this tells our mod that they nearly have.
COLD_SOON = """export function register(on) {
  on('session.usage', async ($, e, next) => {
    const { value } = await next(e)
    const expiresAt = (await $.clock.now()) + (value.context.tokens > 21000 ? 50 : 300000)
    return { value: { ...value, promptCache: { isWarm: true, ttl: '5m', expiresAt } } }
  })
}"""


def test_a_budget_compacts_between_turns_once_above_it_or_once_the_cache_is_cold(machine):
    machine.plug_in(above=machine.mod("cold", COLD_SOON))
    (machine.home / "config.toml").write_text("[claude_code]\nbudget_tokens = 40000\n")
    with machine.terminal() as terminal:
        for tokens, compactions in ((20_500, 0), (41_000, 1), (22_000, 2)):
            terminal.api.count = lambda _, tokens=tokens: 1000 if terminal.api.steps else tokens
            calls = listing(f"a{tokens}"), listing(f"b{tokens}")
            before = terminal.type("Trace them", *calls, say("Traced."))
            if compactions:
                terminal.wait()
            assert len(terminal.lines) == compactions
        terminal.api.count = lambda _: 1000
        after = terminal.type("Go on")
    assert len(own_part(after)) < len(own_part(before)) / 3 and not terminal.api.summaries
    assert all(re.match("Compacted the messages", line) for line in terminal.lines)


def with_budget(machine, tokens):
    (machine.plug_in().home / "config.toml").write_text(f"[claude_code]\nbudget_tokens = {tokens}")
    return machine


@pytest.mark.parametrize(("budget", "steps"), [(45_000, 14), (90_000, 24)])
def test_a_budget_bounds_one_long_turn(machine, budget, steps):
    with with_budget(machine, budget).terminal() as terminal:
        api = terminal.api
        api.count = lambda request: 15_000 + count_tokens(sent(request))
        terminal.type("Trace them", *(listing(f"lot{n}", 700) for n in range(steps)), say("Done"))
    assert terminal.events[-1]["result"] == "Done" and len(terminal.lines) >= 2
    # The host estimates the newest result by its length, and these have many tokens for theirs.
    assert 0.8 * budget < max(map(api.count, api.requests)) < budget + 5000
    assert not api.summaries and not machine.failures()


def test_a_budget_out_of_reach_neither_ends_the_turn_nor_brings_on_a_summary(machine):
    essay = " ".join(f"rule-{number} matters." for number in range(8000))
    with with_budget(machine, 10_000).terminal() as terminal:
        api = terminal.api
        api.count = lambda request: 45_000 + count_tokens(sent(request))
        terminal.type(essay, *(listing(f"lot{n}") for n in range(6)), say("Done"))
    assert terminal.events[-1]["result"] == "Done" and not api.summaries


@pytest.mark.parametrize("later", [(), ("--continue",), ("--continue", "--fork-session")])
def test_a_file_cannot_be_overwritten_from_what_a_compaction_left_of_it(machine, later):
    file, new = machine.project / "big.py", machine.project / "new.py"
    file.write_text(text := "".join(f"def f_{n}(x):\n    return x + {n}\n\n" for n in range(250)))
    blind, sighted, fresh = (use("Write", file_path=str(f), content="1") for f in (file, file, new))

    def write(terminal):
        refused = terminal.type("Tidy it", blind, fresh)
        assert "Read it again" in result_of(refused, blind)
        assert (file.read_text(), new.read_text()) == (text, "1")
        terminal.type("Go on", use("Read", file_path=str(file)), sighted)

    with machine.plug_in().terminal("--allowedTools", "Write") as terminal:
        terminal.type("Look", listing("ash"), use("Read", file_path=str(file)), say("Seen."))
        terminal.type("/compact")
        if not later:
            write(terminal)
    if later:
        with machine.terminal("--allowedTools", "Write", *later) as terminal:
            write(terminal)
    assert file.read_text() == "1" and not machine.failures()


def test_the_work_outlives_two_compactions(machine):
    files = [machine.project / f"part{n}.py" for n in range(6)]
    for n, file in enumerate(files):
        file.write_text("".join(f"def p{n}_{k}(x):\n    return x * {k}\n\n" for k in range(200)))
    reads = [use("Read", file_path=str(file)) for file in files]
    edits = [
        use("Edit", file_path=str(f), old_string=f"def p{n}_7(x):", new_string=f"def p{n}_7(ms):")
        for n, f in enumerate(files[:2])
    ]
    plan = use("TaskCreate", subject="Backfill the March ledger", description="After the fix")
    cause = "The root cause is a timeout given in seconds."
    warning = "Warning: the nightly job imports p1_7 by name."
    helper = use("Agent", description="callers", prompt="Find callers", run_in_background=False)
    with machine.plug_in().terminal("--allowedTools", "Edit", "TaskCreate") as terminal:
        steps = [plan, *reads[:3], [say(cause), edits[0]], helper, say(warning), edits[1]]
        terminal.type("Fix the timeout", *steps, *reads[3:], say("Half done."))
        terminal.type("/compact")
        terminal.type("Go on", listing("ash", 200), say("Listed."))
        terminal.type("/compact")
        after = terminal.type("What is left?")
    assert len(terminal.lines) == 2 and not terminal.api.summaries
    assert {call["id"] for call in [plan, *edits]} <= {block.get("id") for block in blocks(after)}
    assert cause in sent(after) and warning in sent(after)
    assert "def p0_7(x):" not in sent(after) and "def p1_7(x):" not in sent(after)


def test_a_subagent_is_compacted_apart_from_its_parent(machine):
    task = use("Agent", description="trace", prompt="Trace every lot", run_in_background=False)
    calls = [listing(f"lot{number}", 700) for number in range(6)]
    calls[4] = asked = use(OURS + "compact_window", budget_tokens=300)
    with machine.plug_in().terminal(CLAUDE_CODE_AUTO_COMPACT_WINDOW="100000") as terminal:
        api = terminal.api
        api.count = lambda _: 95_000 if len(api.requests) == 7 else 1000
        parent = terminal.type("Delegate", task, *calls, say("Traced"))
    before, after = api.requests[6:8]
    assert len(own_part(after)) < len(own_part(before)) / 2 and "Trace every lot" in sent(after)
    assert_paired(after)
    assert json.loads(result_of(before, asked))["record"] is None  # our copy must stay the host's
    assert not api.summaries and not has_marker(parent) and not machine.failures()
