import pytest

from support.sessions import HOSTS, START, ClaudeCode, Codex, Gemini, save, save_json, worked
from windowkeeper import formats
from windowkeeper.transcripts import read_transcript


@pytest.fixture
def read(tmp_path):
    return lambda log: read_transcript(save(tmp_path / "any name.txt", log.rows))


def outline(transcript):
    """Each message as its parts' texts, with a call as its id."""
    format = formats.format_named(transcript.format)
    return [
        [part.call_id if part.kind == "call" else part.text for part in format.read(message)]
        for message in transcript.messages
    ]


@pytest.mark.parametrize(
    ("host", "format", "project"),
    [
        ("claude-code", "anthropic", "/src/shop"),
        ("codex", "openai-responses", "/src/shop"),
        ("gemini", "gemini", None),
    ],
)
def test_a_host_is_recognised_by_content(read, host, format, project):
    log = worked(HOSTS[host](), ["ok"])
    log.rows.insert(0, {"type": "a row of next year's", "data": [1]})
    found = read(log)
    assert (found.host, found.format, found.session, found.project) == (host, format, "s1", project)
    [request], _, [result], [reply] = outline(found)
    assert (request, result, reply) == ("Fix the build", "ok", "Done")
    assert found.times == sorted(set(found.times))
    assert found.times[-1] == START + log.second


@pytest.mark.parametrize("host", HOSTS)
def test_rows_written_twice_count_once(read, host):
    log = worked(HOSTS[host](), ["one", "two"])
    once = read(log).messages
    log.rows = [row for row in log.rows for _ in range(2)]
    assert read(log).messages == once


@pytest.mark.parametrize("host", HOSTS)
def test_words_said_twice_count_twice(read, host):
    log = worked(worked(HOSTS[host](), [], "yes"), [], "yes")
    assert outline(read(log)) == [["yes"], ["Done"]] * 2


@pytest.mark.parametrize("host", HOSTS)
def test_a_half_written_last_line_is_no_fault_and_a_damaged_one_is_named(tmp_path, host):
    path = save(tmp_path / "s.jsonl", worked(HOSTS[host](), ["ok"]).rows)
    whole, lines = read_transcript(path), path.read_bytes().splitlines(keepends=True)
    half = '{"type": "user", "text": "é'.encode()[:-1]
    path.write_bytes(b"".join([*lines, half]))
    assert read_transcript(path) == whole
    path.write_bytes(b"".join([*lines[:2], half + b"\n", *lines[2:]]))
    damaged = read_transcript(path)
    assert (damaged.messages, damaged.damaged_lines) == (whole.messages, (3,))


def test_claude_code_parallel_calls_branch_and_are_joined_again(read):
    log = ClaudeCode()
    log.user("go")
    log.reply("Two things", step="m1")
    first, second = log.call("a", step="m1"), log.call("b", step="m1")
    log.result("b", "B", parentUuid=second)
    log.result("a", "A", parentUuid=first)
    log.reply("Done")
    assert outline(read(log)) == [["go"], ["Two things", "a", "b"], ["B", "A"], ["Done"]]


def test_claude_code_result_that_comes_before_its_step_ends(read):
    log = ClaudeCode()
    log.user("go")
    log.call("a", step="m1")
    log.result("a", "A")
    log.call("b", step="m1")
    log.result("b", "B")
    assert outline(read(log)) == [["go"], ["a", "b"], ["A", "B"]]


def test_claude_code_rewind_leaves_its_branch_out(read):
    log = worked(ClaudeCode(), [], "first")
    fork = log.last
    worked(log, ["abandoned"], "second")
    log.user("third", parentUuid=fork)
    assert outline(read(log)) == [["first"], ["Done"], ["third"]]


def test_claude_code_missing_parent_loses_nothing(read):
    log = worked(ClaudeCode(), [], "first")
    log.user("second", parentUuid="never written")
    assert outline(read(log)) == [["first"], ["Done"], ["second"]]


def test_claude_code_history_runs_on_through_a_compaction(read):
    log = worked(ClaudeCode(), [], "first")
    log.boundary()
    log.user("A summary", isCompactSummary=True)
    worked(log, [], "first")
    assert outline(read(log)) == [["first"], ["Done"], ["A summary"], ["first"], ["Done"]]


@pytest.mark.parametrize("names_originals", [True, False])
def test_claude_code_copies_and_edits_after_a_mods_compaction_are_not_originals(
    read, names_originals
):
    log = worked(worked(ClaudeCode(), ["one", "two"], "first"), [], "second")
    before, originals = outline(read(log)), list(log.rows)
    log.boundary()
    log.user("[... 2 turns -> /x/turns.txt:1-3]", rowSource="hook")
    for index, row in enumerate(originals):
        # As the host does, a copied result keeps the original call as its parent.
        parent = row["parentUuid"] if index == 4 else log.last
        marks = {"copyOf": row["uuid"]} if names_originals else {}
        if index == 2:
            log.result("call_1", "[... 1 line -> /x/2.txt:1]", rowSource="hook")
        else:
            log.row(**row | marks | {"uuid": f"copy{index}", "parentUuid": parent})
    worked(log, [], "first")
    assert outline(read(log)) == [*before, ["first"], ["Done"]]


def test_claude_code_keeps_what_was_typed_meanwhile_and_not_its_own_errors(read):
    log = ClaudeCode()
    log.user("go")
    log.reply("API Error: 529", isApiErrorMessage=True)
    log.row(type="attachment", attachment={"type": "queued_command", "prompt": "and test it"})
    log.row(type="attachment", attachment={"type": "date", "date": "2026-01-01"})
    assert outline(read(log)) == [["go"], ["and test it"]]


def test_claude_code_sidechains_are_conversations_of_their_own(read):
    main = worked(ClaudeCode(), [], "main")
    unnamed = worked(ClaudeCode(second=100, isSidechain=True), [], "old")
    named = worked(ClaudeCode(second=200, isSidechain=True, agentId="a7"), [], "new")
    main.rows = [
        row for rows in zip(unnamed.rows, main.rows, named.rows, strict=True) for row in rows
    ]
    found = read(main)
    assert (found.agent, outline(found)) == (None, [["main"], ["Done"]])
    assert {sub.agent: outline(sub) for sub in found.subagents} == {
        "u100": [["old"], ["Done"]],
        "a7": [["new"], ["Done"]],
    }
    assert read(named).agent == "a7"


@pytest.mark.parametrize(("turns", "left"), [(0, 7), (1, 3), (2, 1), (9, 1)])
def test_codex_rollback_counts_the_users_own_turns(read, turns, left):
    log = Codex()
    log.user("<environment_context>/src</environment_context>")
    worked(worked(log, [], "first"), [], "second")
    log.user("<turn_aborted>interrupted</turn_aborted>")
    log.reply("Stopped")
    whole = read(log).messages
    log.roll_back(turns)
    assert read(log).messages == whole[:left]


def test_claude_code_row_of_an_unknown_type_with_no_parent_is_no_rewind(read):
    log = worked(worked(ClaudeCode(), [], "first"), [], "second")
    whole = read(log).messages
    log.rows[2]["parentUuid"] = "new"
    log.rows.insert(2, {"type": "future", "uuid": "new", "parentUuid": None})
    assert read(log).messages == whole


def test_codex_rows_written_again_later_count_once(read):
    log = worked(worked(Codex(), ["ok"], "again"), [], "again")
    whole = read(log).messages
    log.rows += log.rows[1:]
    assert read(log).messages == whole


def test_codex_outputs_of_one_script_in_one_moment_all_count(read):
    log = Codex()
    log.item(type="custom_tool_call", name="exec", input="run()", call_id="a")
    for text in ("Started.", "Half done.", "42"):
        log.item(type="custom_tool_call_output", call_id="a", output=text)
        log.rows[-1]["timestamp"] = log.rows[-2]["timestamp"]
    log.rows += log.rows[-3:]
    assert [item["output"] for item in read(log).messages[1:]] == ["Started.", "Half done.", "42"]


def test_codex_fork_keeps_its_own_id_and_compaction_repeats_nothing(read):
    log = Codex("child")
    log.write(type="session_meta", payload={"id": "parent"})
    whole = read(worked(log, ["ok"])).messages
    log.write(type="compacted", payload={"message": "", "replacement_history": whole[:1]})
    log.item(type="ghost_snapshot", ghost_commit={})
    assert (read(log).session, read(log).messages) == ("child", whole)


def test_gemini_document_has_results_beside_their_calls(tmp_path):
    log = Gemini()
    log.user("go")
    log.record("info", "Update available")
    calls = [{"id": "a", "name": "ls", "args": {}, "result": "A"}]
    log.reply("Looking", toolCalls=calls, thoughts=[{"subject": "Plan", "description": "List."}])
    path = save_json(tmp_path / "s.json", {**log.rows[0], "messages": log.rows[1:]})
    expected = [["go"], ["**Plan** List.", "Looking", "a"], ["A"]]
    assert outline(read_transcript(path)) == expected


def test_gemini_rewind_takes_back_the_named_record_and_all_after_it(read):
    log = worked(Gemini(), [], "first")
    second = log.user("second")
    log.reply("abandoned")
    log.rows.append({"$rewindTo": second})
    log.user("third")
    assert outline(read(log)) == [["first"], ["Done"], ["third"]]


@pytest.mark.parametrize("removal", ["$patch", "$set"])
def test_gemini_compression_keeps_the_originals_once(read, removal):
    log = worked(worked(Gemini(), ["one"], "first"), ["two"], "second")
    before, old = read(log), [row["id"] for row in log.rows[1:]]
    start = len(log.rows)
    log.user("A summary")
    log.record("gemini", [{"text": "Got it."}])
    for message in before.messages[4:]:
        log.record("user" if message["role"] == "user" else "gemini", message["parts"])
    change = {"removeIds": old} if removal == "$patch" else {"messages": log.rows[start:]}
    log.rows.append({removal: change})
    worked(log, [], "second")
    after = [["A summary"], ["Got it."], ["second"], ["Done"]]
    assert outline(read(log)) == outline(before) + after


def test_gemini_project_is_in_its_opening_message(read):
    opening = "<session_context>\n- **Workspace Directories:**\n  - /src/my shop\n"
    assert read(worked(Gemini(), [], opening)).project == "/src/my shop"


def test_gemini_compression_between_a_result_and_its_repeat(read):
    log = Gemini()
    log.user("go")
    log.call("a")
    log.result("a", "A")
    repeat = log.rows.pop()
    log.user("A summary")
    log.record("gemini", [{"text": "Got it."}])
    log.record("gemini", [{"functionCall": log.pending}])
    log.rows += [{"$patch": {"removeIds": ["r0", "r1"]}}, repeat]
    assert outline(read(log)) == [["go"], ["a"], ["A"], ["A summary"], ["Got it."]]


def test_gemini_thought_with_a_null_field_gains_no_word(read):
    log = Gemini()
    log.reply("Hi", thoughts=[{"subject": "Greeting", "description": None}, {"subject": None}])
    assert outline(read(log)) == [["**Greeting**", "Hi"]]


def test_gemini_subagent_belongs_to_the_session_whose_folder_it_is_in(tmp_path):
    log = worked(Gemini("sub"), [])
    log.rows[0]["kind"] = "subagent"
    found = read_transcript(save(tmp_path / "chats/main/sub.jsonl", log.rows))
    assert (found.session, found.agent) == ("main", "sub")


@pytest.mark.parametrize(
    ("host", "reshaped", "name"),
    [
        ("claude-code", {"type": "user", "uuid": "x", "message": {"parts": ["hi"]}}, "user"),
        ("codex", {"type": "response_item", "payload": "hi"}, "response_item"),
        ("gemini", {"$insert": {"id": "x"}}, "no type"),
    ],
)
def test_rows_that_were_not_understood_are_counted(read, host, reshaped, name):
    log = worked(HOSTS[host](), ["ok"])
    assert read(log).unknown_rows == ()
    log.rows += [{"type": "voice"}, reshaped, 7]
    assert read(log).unknown_rows == ("voice", name, "no type")
