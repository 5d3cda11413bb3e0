"""Installing into the real Claude Code, what it does when we fail, and uninstalling."""

import json
import sqlite3
import sys

import pytest

from support.claude_code import SUMMARY, has_marker, listing, repeating, result_of, sent


def behaves_as_if_we_were_not_there(terminal):
    call = repeating()
    assert result_of(terminal.type("Work", call), call) == "waiting for the lock\n" * 200 + "done"
    terminal.type("/compact")
    after = sent(terminal.type("Go on"))
    assert SUMMARY in after and not has_marker(after)


def test_install_is_the_only_step_and_uninstall_leaves_only_the_data(machine, stored):
    (machine.user / ".claude").mkdir()
    settings = machine.user / ".claude/settings.json"
    settings.write_text('{"cleanupPeriodDays": 90}')
    (machine.project / "click.py").write_text("raise SystemExit('the project was imported')")
    assert "Dry run" in machine.windowkeeper("install", "claude-code", "--dry-run")
    assert not (machine.home / "claude-code").exists()
    machine.windowkeeper("install", "claude-code", "--budget-tokens", "90000")
    assert "Nothing to change" in machine.windowkeeper("install", "claude-code")
    assert "installed, with a budget of 90,000" in machine.windowkeeper("doctor", "claude-code")
    with machine.terminal() as terminal:
        terminal.type("Trace them", listing("ash"), listing("birch"))
        terminal.type("/compact")
        assert has_marker(terminal.type("Go on")) and not terminal.api.summaries
    (transcript,) = machine.user.glob(".claude/projects/*/*.jsonl")
    said = stored.export(terminal.conversation)
    machine.windowkeeper("import", transcript)
    assert stored.export(terminal.conversation.removesuffix(":live"))

    machine.windowkeeper("uninstall", "claude-code")
    assert {k: v for k, v in json.loads(settings.read_text()).items() if v} == {
        "cleanupPeriodDays": 90
    }
    left = {path.name for path in machine.home.iterdir()}
    assert all(name.isdigit() or name.startswith("windowkeeper.db") for name in left), left
    assert stored.export(terminal.conversation) == said
    with machine.terminal() as terminal:
        behaves_as_if_we_were_not_there(terminal)


def test_a_missing_program_is_logged_and_changes_nothing(machine):
    servers = machine.plug_in().home / "market/plugin/.mcp.json"
    servers.write_text(servers.read_text().replace(sys.executable, str(machine.user / "gone")))
    with machine.terminal() as terminal:
        behaves_as_if_we_were_not_there(terminal)
    assert "compact: " in machine.windowkeeper("doctor", "claude-code")


@pytest.mark.parametrize("mod", [True, False], ids=["mod", "classic"])
def test_a_store_that_cannot_be_written_is_logged_and_changes_nothing(machine, mod):
    (machine.plug_in(mod).home / "windowkeeper.db").mkdir()
    with machine.terminal() as terminal:
        behaves_as_if_we_were_not_there(terminal)
    assert "windowkeeper.db" in "".join(machine.failures())


def test_a_locked_store_outlasts_the_mods_patience_and_then_work_goes_on(machine, stored):
    script = machine.plug_in().home / "market/plugin/hooks/settings.js"
    script.write_text(script.read_text().replace('"other":', '"result": 1500, "other":'))
    call = repeating()
    with machine.terminal() as terminal:
        terminal.type("Hello", repeating("echo the store is open"))
        terminal.type("/usage")
        database = sqlite3.connect(machine.home / "windowkeeper.db", check_same_thread=False)
        database.execute("BEGIN IMMEDIATE")
        request = terminal.type("Work", call, lambda _: database.close() or listing("ash"))
        terminal.type("/compact")
    assert result_of(request, call).count("waiting for the lock") == 200
    assert "result: timed out" in "".join(machine.failures()) and not terminal.api.summaries
    assert json.dumps(stored.export(terminal.conversation)).count("waiting for the lock\\n") == 400


def test_without_claude_code_install_says_so(machine):
    machine.env["PATH"] = str(machine.project)
    done = machine.run(sys.executable, "-m", "windowkeeper_mcp", "install", "claude-code")
    assert done.returncode == 1 and "no `claude` on the PATH" in done.stderr
    assert not machine.home.exists()
