"""Ids as people type them, and sessions as people count them."""

import sys
from pathlib import Path

import click
import pytest
from rich.cells import cell_len

from support import sessions
from support.chat import assistant, user
from support.commands import parsed, run
from windowkeeper import NotFoundError, Origin, WindowKeeper
from windowkeeper_mcp.ids import meant_for_change

ONE = "847f0000-1111-4222-8333-444444444444"
OTHER = "847f9999-1111-4222-8333-444444444444"
AGENT = "a1b2c3d4e5"


@pytest.fixture
def imported(keeper, tmp_path):
    def store(session, request="Fix the build", second=0, outputs=("built",), **facts):
        log = sessions.worked(sessions.ClaudeCode(session, second, **facts), outputs, request)
        file = sessions.save(tmp_path / "saved" / f"{session}.jsonl", log.rows)
        return keeper.import_file(file)[0].conversation

    return store


def followed(home, session, text, agent=None, second=5):
    name = ":".join(filter(None, ["claude-code", session, agent, "live"]))
    origin = Origin("claude-code", "/src/shop", session=session, agent=agent)
    with WindowKeeper(home, clock=lambda: sessions.START + second) as then:
        then.follow_window(name, [user(text), assistant("Done")], origin)
    return name


def listed(*flags):
    return [one["conversation"] for one in parsed("list", "--json", *flags)]


def test_a_prefix_or_a_hosts_id_serves_in_every_command(imported, home):
    name = imported(ONE, "Mend the fence", outputs=["post\n" * 900])
    imported(OTHER)
    followed(home, ONE, "Count the posts", AGENT)
    for typed in (ONE, "847f0", f"claude-code:{ONE[:6]}"):
        for command in (["export"], ["window"], ["resume"], ["search", "the", "--conversation"]):
            assert "Mend the fence" in run(*command, typed).stdout
    assert "Count the posts" in run("export", AGENT[:4]).stdout
    assert parsed("compact", ONE[:8], "--budget-tokens", "300", "--json")["conversation"] == name
    assert [record["conversation"] for record in parsed("records", "847f0", "--json")] == [name]
    refusal = run("export", "847f", exit_code=1).stderr
    assert all(text in refusal for text in ("fits 2 conversations", ONE, OTHER))


def test_a_whole_id_wins_and_a_prefix_is_only_text(keeper):
    for name in ("chat-1", "chat-10", "x%_*y"):
        keeper.append_messages(name, [user(name)])
    assert parsed("export", "chat-1") == [user("chat-1")]
    assert parsed("export", "x%") == [user("x%_*y")]
    for typed in ("%", "_", "*", "CHAT-10", "", "…"):
        run("export", typed, exit_code=1)


def test_a_program_never_reaches_a_conversation_by_a_prefix(keeper, imported):
    name = imported(ONE)
    keeper.append_messages("chat-10", [user("Ten.")])
    for typed in ("chat-1", ONE):
        for act in (keeper.forget, keeper.get_window, keeper.compact_window):
            with pytest.raises(NotFoundError) as refused:
                act(typed)
            assert str(refused.value) == f"there is no conversation {typed!r}"
    for typed in ("chat-1", ONE[:3]):
        refusal = run("compact", typed, "--budget-tokens", "9", exit_code=1).stderr
        assert "give its whole id" in refusal
    assert keeper.append_messages("chat-1", [user("One.")]).total == 1
    assert listed() == ["chat-1", "chat-10", name]


def test_a_script_may_give_a_hosts_id_but_only_a_random_one_in_part(keeper, imported):
    for session, typed in [("s1", "s1"), (ONE, ONE[:8]), ("session-10", "session-10")]:
        name = imported(session)
        assert meant_for_change(keeper, typed, "forget") == name
    with pytest.raises(NotFoundError, match="give its whole id"):
        meant_for_change(keeper, "session-1", "forget")


def test_forget_run_twice_spares_a_longer_id_and_takes_a_session_as_listed(keeper, imported):
    imported(ONE)
    for name in ("chat-1", "chat-10"):
        keeper.append_messages(name, [user("Hi.")])
    run("forget", "chat-1")
    run("forget", "chat-1", exit_code=1)
    run("forget", ONE[:8])
    assert listed() == ["chat-10"]


def test_a_person_is_asked_before_a_prefix_changes_anything(keeper, monkeypatch):
    keeper.append_messages("chat-10", [user("Ten.")])
    answers = iter(["y", ""])
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr(click.termui, "visible_prompt_func", lambda _: next(answers))
    assert meant_for_change(keeper, "chat", "forget") == "chat-10"
    with pytest.raises(click.Abort):
        meant_for_change(keeper, "chat", "forget")


def test_twins_show_once_and_subagents_are_folded(imported, home):
    saved = imported(ONE, outputs=["only the file has this"])
    live, subagent = followed(home, ONE, "Fix the build"), followed(home, ONE, "Look", AGENT)
    _, row = run("list").stdout.splitlines()
    assert row.startswith(live)
    assert row.endswith("Fix the build (+1 subagent)")
    assert set(listed()) == {live, subagent}
    assert set(listed("--all")) == {saved, live, subagent}
    assert [hit["conversation"] for hit in parsed("search", "the build", "--json")] == [live]
    assert [hit["conversation"] for hit in parsed("search", "the file", "--json")] == [saved]


def test_a_side_call_is_folded_under_the_callers_own_id(keeper):
    keeper.append_messages("ticket", [user("Refund it.")])
    keeper.follow_window("ticket:side", [user("Title it.")], Origin(session="ticket", agent="side"))
    assert [(one.conversation, one.subagents) for one in keeper.list_sessions()] == [("ticket", 1)]
    assert keeper.conversation_meant("tick") == "ticket"


def test_two_sessions_that_say_the_same_are_both_found(imported):
    names = {imported(ONE), imported(OTHER)}
    assert {hit["conversation"] for hit in parsed("search", "the build", "--json")} == names


def test_the_imported_twin_stands_in_when_the_live_one_has_less(keeper, imported, home):
    saved, live = imported(ONE, second=3600), followed(home, ONE, "An hour earlier")
    assert keeper.conversation_meant(ONE) == saved
    assert keeper.conversation_meant(ONE, live=True) == live

    saved, origin = imported(OTHER), Origin("claude-code", session=OTHER)
    call = {"type": "tool_use", "id": "t", "name": "Bash", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "t", "content": "again\n" * 900}
    keeper.admit_result("results", [assistant([call]), user([result])], origin)
    assert keeper.conversation_meant(OTHER, live=True) == "results"
    assert listed()[0] == saved


def test_list_goes_by_when_a_session_was_active_and_not_when_it_was_imported(keeper, imported):
    keeper.append_messages("running", [user("Hi.")])
    later, earlier = imported(ONE, second=86_400), imported(OTHER)
    assert listed() == ["running", later, earlier]
    _, running, _, last = run("list").stdout.splitlines()
    assert " ago" in running or "just now" in running
    assert " 2026-05-2" in last


@pytest.mark.parametrize("width", [50, 80, 120])
def test_list_fits_the_terminal_and_each_id_that_it_shows_serves(keeper, imported, width):
    titles = ["請求書を移行する " * 9, "Twin " * 30, "Third " * 30]
    keeper.append_messages("x" * 100, [user(titles[0])])
    imported(ONE, titles[1], second=60, cwd="C:\\src\\" + "long-name-" * 5)
    imported(ONE[:10] + OTHER[4:], titles[2])
    _, *rows = run("list", env={"COLUMNS": str(width)}).stdout.splitlines()
    for row, title in zip(rows, titles, strict=True):
        assert cell_len(row) <= width
        assert title[:4] in row
        assert title in run("export", row.split()[0]).stdout


def command(name, arguments=""):
    return f"<command-name>{name}</command-name>\n<command-args>{arguments}</command-args>"


@pytest.mark.parametrize(
    ("opening", "title"),
    [
        (["/mode", "/model opus", "Fix the build"], "Fix the build"),
        ([command("/model", "opus[1m]"), "Fix the build"], "Fix the build"),
        (
            [
                command("/add-dir", "../a b"),
                "<local-command-stdout>Added</local-command-stdout>",
                "Go",
            ],
            "Go",
        ),
        ([command("/review", "the export"), "You review code."], "/review the export"),
        (["/etc/hosts is wrong", "Still"], "/etc/hosts is wrong"),
        (["/mode"], "/mode"),
    ],
)
def test_a_title_is_more_than_a_command_to_the_host(keeper, opening, title):
    for text in opening:
        keeper.append_messages("c", [user(text)], host="claude-code")
    assert parsed("list", "--json")[0]["title"] == keeper.find_conversation("c").title == title


def test_resume_takes_this_projects_latest_and_never_anothers(imported, tmp_path, monkeypatch):
    code = tmp_path.resolve() / "code"
    monkeypatch.setattr(Path, "home", lambda: code.parent)
    for folder in ("code/shop/.git", "code/shop/src", "code/new/.git", "notes"):
        (code.parent / folder).mkdir(parents=True)
    imported(ONE, "The latest here", 100, cwd=str(code / "shop"))
    imported(OTHER, "An older one", 0, cwd=str(code / "shop"))
    imported("s3", "Above the repository", 200, cwd=str(code))
    imported("s4", "In the user's home", 300, cwd=str(code.parent))
    for folder in ("shop", "shop/src"):
        monkeypatch.chdir(code / folder)
        resumed = run("resume")
        assert "The latest here" in resumed.stdout
        assert ONE in resumed.stderr
    for folder in ("new", "../notes"):
        monkeypatch.chdir(code / folder)
        assert "give an ID" in run("resume", exit_code=1).stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("resume c --budget-tokens 1", "--budget-tokens is 1; allowed"),
        (
            "compact c --budget-tokens 9 --summarizer-input-tokens 9",
            "allowed: --strategy, --budget-",
        ),
        (
            "compact c --strategy budget_tokens",
            "--strategy is 'budget_tokens'; allowed: distill, sli",
        ),
    ],
)
def test_an_error_names_the_flag(keeper, arguments, cause):
    keeper.append_messages("c", [user("Hi.")])
    assert cause in run(*arguments.split(), exit_code=1).stderr


def test_an_error_in_the_config_file_names_the_setting(home):
    home.mkdir()
    (home / "config.toml").write_text("budget_tokens = 0")
    assert "config.toml: budget_tokens is 0" in run("compact", "c", exit_code=1).stderr
