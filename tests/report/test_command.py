"""`windowkeeper report`: which conversation, which file, and when it opens."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from support.chat import user
from support.stored import history
from windowkeeper import Origin
from windowkeeper_mcp.main import main


def report(*arguments):
    return CliRunner().invoke(main, ["report", *arguments])


def test_it_is_of_this_projects_latest_conversation(keeper, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    keeper.append_messages("of no project", [user("Go.")])
    assert "<h1>of no project</h1>" in report("--output", "-").stdout
    for name, project in {"older": tmp_path, "latest": tmp_path, "other": "/elsewhere"}.items():
        keeper.follow_window(name, [user("Go.")], Origin("claude-code", str(project)))
    assert "<h1>latest</h1>" in report("--output", "-").stdout
    assert "<h1>older</h1>" in report("old", "--output", "-").stdout
    assert not (tmp_path / "-").exists()


def test_the_file_that_it_picks_is_private_and_is_erased_with_the_conversation(keeper, home):
    keeper.append_messages("team/a b?", [user("Go.")])
    pages = [Path(report(*words).stdout[len("Wrote ") : -1]) for words in ([], ["--all"])]
    assert set(pages) == set((home / "reports").iterdir())
    assert all(page.stat().st_mode & 0o077 == 0 for page in pages)
    keeper.forget("team/a b?")
    assert not any(page.exists() for page in pages)


def test_an_overview_writes_only_the_pages_that_are_out_of_date(keeper):
    names = ["unchanged", "added to", "cut", "given a budget", "cut short"]
    for name in names:
        keeper.append_messages(name, history(3))
    report("--all")
    keeper.append_messages("added to", [user("Go on.")])
    keeper.compact_window("cut", budget_tokens=500)
    keeper.compact_window("given a budget", budget_tokens=50_000)
    os.truncate(keeper.report_path("cut short"), 5000)
    for name in names:
        os.utime(keeper.report_path(name), (0, 0))
    report("--all")
    assert [name for name in names if not keeper.report_path(name).stat().st_mtime] == ["unchanged"]
    for name in names:
        assert (
            keeper.report_path(name)
            .read_text("utf-8")
            .startswith(report(name, "--output", "-").stdout)
        )


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a pseudo-terminal")
def test_it_opens_the_page_only_from_a_terminal(keeper, tmp_path):
    keeper.append_messages("c", [user("Go.")])
    (browser := tmp_path / "browser").write_text(f'#!/bin/sh\necho "$1" >> "{tmp_path}/opened"\n')
    browser.chmod(0o700)
    command = [Path(sys.executable).with_name("windowkeeper"), "report"]
    ours, terminal = os.openpty()
    for output in (subprocess.DEVNULL, terminal):
        subprocess.run(command, stdout=output, env=os.environ | {"BROWSER": browser}, check=True)
    os.close(ours)
    os.close(terminal)
    assert (tmp_path / "opened").read_text().split() == [keeper.report_path("c").as_uri()]


def test_mistakes_are_clear_errors(tmp_path):
    assert "No such file or directory" in report("--output", str(tmp_path / "no" / "r")).output
    assert "not both" in report("c", "--all").output
    assert "there is no conversation 'c'" in report("c").output
