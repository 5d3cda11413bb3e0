import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest
from click.testing import CliRunner

from support import chat
from support.sessions import HOSTS, save, save_json, worked
from windowkeeper.transcripts import read_transcript
from windowkeeper_mcp.main import main

OUTPUTS = [chat.lines(f"batch{number}") for number in range(10)]
MESSAGES = [chat.user("Weigh it all"), *(m for text in OUTPUTS for m in chat.step("scale", text))]
BODIES = {
    "openai-chat": (None, "messages", {"model": "m", "tools": []}),
    "anthropic": ("claude-code", "messages", {"system": "Be brief", "max_tokens": 9}),
    "openai-responses": ("codex", "input", {"instructions": "Be brief"}),
    "gemini": ("gemini", "contents", {"systemInstruction": {"parts": [{"text": "Be brief"}]}}),
}


def run(*arguments, status=0):
    done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def stored(keeper):
    return sorted(one.conversation for one in keeper.list_conversations().conversations)


@pytest.fixture
def array(tmp_path):
    return save_json(tmp_path / "run.json", MESSAGES)


@pytest.fixture(params=BODIES)
def body(request, tmp_path):
    """A request's file, its format, and the key of its messages."""
    host, key, rest = BODIES[request.param]
    session = host and save(tmp_path / "s.jsonl", worked(HOSTS[host](), OUTPUTS).rows)
    messages = read_transcript(session).messages if session else MESSAGES
    return save_json(tmp_path / "request.json", {**rest, key: messages}), request.param, key


def test_import_stores_an_array_once(keeper, array):
    assert run("import", array).stdout == "run: stored 21 new messages, 21 in all\n"
    assert run("import", array).stdout == "run: stored 0 new messages, 21 in all\n"
    assert keeper.export("run") == MESSAGES


def test_import_takes_a_request_body(keeper, body):
    path, format, key = body
    run("import", path, "--conversation", "mine")
    assert keeper.get_window("mine").format == format
    assert keeper.export("mine") == json.loads(path.read_text())[key]


def test_import_of_a_folder_goes_on_past_a_bad_file(keeper, tmp_path):
    folder = tmp_path / "saved"
    for host, log in HOSTS.items():
        save(folder / host / "deep" / "s.jsonl", worked(log(), ["ok"]).rows)
    save_json(folder / "settings.json", {"theme": "dark"})
    assert "Passed over 1 file" in run("import", folder).stderr
    save_json(folder / "a bad one.json", [chat.user("hi"), {"role": "robot", "content": "x"}])
    done = run("import", folder, "--json", status=1)
    assert "a bad one.json: messages[1]" in done.stderr
    assert [one["stored"] for one in json.loads(done.stdout)["conversations"]] == [0, 0, 0]
    assert stored(keeper) == ["claude-code:s1", "codex:s1", "gemini:s1"]


def test_import_with_no_path_finds_the_hosts_folders(keeper, tmp_path, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "elsewhere"))
    assert str(tmp_path / ".claude/projects") in run("import", status=1).stderr
    for host, name in [
        ("claude-code", ".claude/projects/-src-shop/s1.jsonl"),
        ("codex", "elsewhere/sessions/2027/01/04/rollout-2027-01-04T19-00-15-s1.jsonl"),
        ("gemini", ".gemini/tmp/shop/chats/session-s1.jsonl"),
    ]:
        save(tmp_path / name, worked(HOSTS[host](), []).rows)
    save_json(tmp_path / ".claude/projects/-src-shop/s1/tool-results/fetched.json", MESSAGES)

    gained, missed, after = run("import").stdout.splitlines()
    assert stored(keeper) == ["claude-code:s1", "codex:s1", "gemini:s1"]
    assert gained.startswith("Gained: 6 new messages in 3 conversations")
    assert missed.startswith("Not gained:")
    assert "`windowkeeper run --budget-tokens 100000 -- codex`" in after
    assert "--conversation" in run("import", "--conversation", "mine", status=2).stderr


def test_import_counts_the_rows_that_it_did_not_understand(keeper, tmp_path):
    for name in "ab":
        save(
            tmp_path / f"{name}.jsonl", worked(HOSTS["codex"](name), []).rows + [{"type": "v"}] * 2
        )
    assert "did not understand 4 rows, now left out: v (4)" in run("import", tmp_path).stderr
    save(tmp_path / "c.jsonl", [*HOSTS["codex"]("c").rows, {"type": "v"}])
    assert "c.jsonl: found no message" in run("import", tmp_path, status=1).stderr


def test_import_says_when_a_folder_has_nothing(tmp_path):
    assert "found no conversation" in run("import", tmp_path, status=1).stderr


def test_import_warns_of_damage_and_keeps_control_codes_off_the_terminal(tmp_path):
    path = save(tmp_path / "s.jsonl", worked(HOSTS["codex"]("\x1b]0;x\x07"), []).rows)
    path.write_text(path.read_text() + '{"cut\n')
    done = run("import", path)
    assert "left out 1 damaged line, starting at line 5" in done.stderr
    assert done.stdout.startswith(r"codex:\x1b]0;x\x07: stored 2")


def test_import_shows_progress_on_a_terminal(array):
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "windowkeeper_mcp", "import", array]
    shown, env = b"", os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=env) as process:
        os.close(terminal)
        with suppress(OSError):  # how Linux ends a terminal's input
            while chunk := os.read(screen, 4096):
                shown += chunk
        assert process.stdout.read().startswith(b"run: stored 21")
    os.close(screen)
    assert b"Importing" in shown
    assert b"1/1" in shown


def test_compact_writes_the_request_with_its_window(keeper, body, tmp_path):
    path, format, key = body
    before, output = path.read_text(), tmp_path / "out.json"
    done = run("compact", path, "--budget-tokens", 2000, "--output", output, "--json")
    outcome = json.loads(done.stdout)
    window = keeper.get_window(outcome["conversation"])
    assert outcome["record"]["tokens_before"] > 2000 >= window.tokens
    assert window.format == format
    assert json.loads(output.read_text()) == json.loads(before) | {key: window.messages}
    assert path.read_text() == before


def test_compact_to_standard_output_has_markers_that_read_back(keeper, array):
    window = json.loads(run("compact", array, "--budget-tokens", 2000, "--output", "-").stdout)
    spans = chat.spans(chat.text_of(window))
    assert spans
    assert all("weighs" in keeper.read_elided(span).text for span in spans)


@pytest.mark.parametrize("host", HOSTS)
def test_compact_of_a_session_says_what_left_and_spares_the_imported_one(keeper, tmp_path, host):
    path = save(tmp_path / "s.jsonl", worked(HOSTS[host](), OUTPUTS).rows)
    run("import", path)
    said = run("compact", path, "--budget-tokens", 2000).stdout
    assert said.startswith(f"{host}:s1-")
    assert str(keeper.home) in said
    assert keeper.get_window(f"{host}:s1").tokens > 2000
    assert len(keeper.forget(f"{host}:s1")) == 2  # the copy has the session's text too


def test_compact_with_a_larger_budget_starts_from_the_file_again(array):
    run("compact", array, "--budget-tokens", 500)
    done = run("compact", array, "--budget-tokens", 100_000, "--output", "-")
    assert json.loads(done.stdout) == MESSAGES


def test_compact_of_an_id_remembers_its_policy(keeper, array):
    run("import", array)
    said = run("compact", "run", "--strategy", "token_budget", "--budget-tokens", 100).stdout
    assert "Still over the budget of 100. Held:" in said
    run("compact", "run", "--keep-recent-turns", 1, "--keep-last-tool-results", "false")
    assert keeper.get_window("run").messages[-2:] == MESSAGES[-2:]
    assert keeper.list_window_records("run").records[0].strategy == "token_budget"


@pytest.mark.parametrize(
    ("flags", "fault"),
    [
        ("", "windowkeeper compact: --budget-tokens is missing"),
        ("--budget-tokens 0", "windowkeeper compact: --budget-tokens is 0; allowed"),
        ("--budget-tokens 8k", "windowkeeper compact: --budget-tokens is '8k'; allowed"),
        ("--strategy best", "windowkeeper compact: --strategy is 'best'; allowed: distill"),
        ("--budget-tokens 9 --retention discard", "windowkeeper compact: --retention is 'discard'"),
        ("--budget-tokens 9 --strategy summarize_oldest", "windowkeeper compact: summarizer is"),
        ("--budget-tokens 9 --output run.json", "would overwrite run.json"),
        ("--budget-tokens 9 --output no/out.json", "there is no folder no"),
    ],
)
def test_compact_refuses_before_it_stores_or_writes(keeper, array, monkeypatch, flags, fault):
    monkeypatch.chdir(array.parent)
    (output := array.with_name("out.json")).write_text("earlier")
    done = run("compact", "run.json", "--output", output, *flags.split(), status=1)
    assert fault in done.stderr
    assert (stored(keeper), output.read_text()) == ([], "earlier")
    assert json.loads(array.read_text()) == MESSAGES


@pytest.mark.parametrize("command", [["import"], ["compact", "--budget-tokens", 9]])
def test_a_malformed_message_is_named_and_nothing_is_stored(keeper, tmp_path, command):
    path = save_json(tmp_path / "bad.json", [*MESSAGES, {"role": "user", "content": 7}])
    assert "bad.json: messages[21]" in run(*command, path, status=1).stderr
    assert stored(keeper) == []


def test_compact_of_a_mistyped_name_says_that_it_is_neither():
    fault = run("compact", "rnu.json", "--budget-tokens", 9, status=1).stderr
    assert "is not a file, and there is no conversation" in fault
