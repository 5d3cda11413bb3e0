import json
import os
import tempfile

import pytest
from click.testing import CliRunner

from support import chat
from support.sessions import HOSTS, Codex, save, worked
from windowkeeper_mcp.main import main


def replay(*arguments):
    return CliRunner().invoke(main, ["replay", *map(str, arguments)], catch_exceptions=False)


def figures(*arguments):
    found = json.loads(replay(*arguments, "--json").stdout)
    return found | {row["strategy"]: row for row in found["strategies"]}


def session(log, pause=0):
    """Ten results, and then a call that needs an id from the first."""
    worked(log, [chat.lines(f"batch{number}", 30) for number in range(10)])
    log.second += pause
    log.user("Ship the first item")
    log.call("last", item="batch0-0000")
    return log.rows


@pytest.mark.parametrize("host", HOSTS)
def test_every_strategy_is_scored_and_nothing_is_stored(tmp_path, home, monkeypatch, host):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    rows = session(HOSTS[host]())
    if host == "gemini":  # which records a call only with its result
        calls = [{"id": "last", "name": "ship", "args": {"item": "batch0-0000"}}]
        rows[-1]["toolCalls"] = calls
    found = figures(save(tmp_path / "s.jsonl", rows), "--budget-tokens", 2000)
    assert (found["sessions"], found["calls"], found["needy_calls"]) == (1, 12, 1)
    assert (found["none"]["blind"], found["token_budget"]["blind"]) == (0, 1)
    assert found["none"]["largest"] > 2000 >= found["distill"]["largest"]
    assert [row["invalid"] for row in found["strategies"]] == [0, 0, 0, 0]
    assert found["distill"]["unheard"] == 0
    assert not home.exists()
    assert not list(scratch.iterdir())


def test_a_pause_longer_than_the_ttl_costs_more(tmp_path):
    path = save(tmp_path / "s.jsonl", session(Codex(), pause=600))
    flags = [path, "--budget-tokens", 50_000, "--strategy", "token_budget"]
    cold, warm = figures(*flags), figures(*flags, "--cache-ttl-seconds", 3600)
    assert (cold["cold_calls"], warm["cold_calls"]) == (1, 0)
    assert cold["token_budget"]["bill"] > warm["token_budget"]["bill"]
    assert "distill" not in cold


def test_distill_cuts_in_the_recorded_pause_when_it_knows_the_ttl(tmp_path):
    flags = ["--budget-tokens", 6000, "--strategy", "distill", "--cache-ttl-seconds", 300]
    for pause, cuts in [(0, 0), (600, 1)]:
        path = save(tmp_path / "s.jsonl", session(Codex(), pause))
        assert figures(path, *flags)["distill"]["cuts"] == cuts


def test_the_table_has_a_column_for_each_strategy_and_fits_80(tmp_path):
    save(tmp_path / "s.jsonl", session(Codex()))
    lines = replay(tmp_path, "--budget-tokens", 2000).stdout.splitlines()
    assert lines[0] == "1 session, 12 model calls (0 with a cold cache), a budget of 2,000 tokens"
    assert lines[2].split() == ["strategy", "none", "distill", "sliding_window", "token_budget"]
    assert lines[5].split()[:2] == ["blind", "0/1"] and lines[5].split()[-1] == "1/1"
    assert max(map(len, lines)) <= 80


def test_with_no_path_it_replays_the_latest_sessions_in_the_hosts_folders(tmp_path, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "GEMINI_CLI_HOME", "CODEX_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    for age in range(11):
        rows = worked(Codex(), ["ok"] if age == 10 else []).rows
        os.utime(save(tmp_path / f"sessions/rollout-{age}.jsonl", rows), (1e9 - age,) * 2)
    done = replay("--strategy", "token_budget")
    assert "the 10 latest of 11 sessions" in done.stderr
    assert done.stdout.startswith("10 sessions, 10 model calls")
    assert "a budget of 60,000 tokens" in done.stdout


def test_it_ends_with_what_it_would_recommend(tmp_path):
    log = Codex()
    worked(log, [chat.lines(f"batch{number}", 30) for number in range(60)])
    path = save(tmp_path / "s.jsonl", log.rows)
    found = figures(path, "--budget-tokens", 4000)
    saved = round(100 - found[found["recommended"]]["bill_percent"])
    advice = replay(path, "--budget-tokens", 4000).stdout.split("\n\n")[-1]
    assert advice.startswith(f"Recommended: {found['recommended']}, at 4,000 tokens.")
    assert f" {saved}% less" in advice and saved > 20
    assert "no change" in replay(path, "--budget-tokens", 90_000).stdout.split("\n\n")[-1]


@pytest.mark.parametrize(
    ("flags", "fault"),
    [
        ("", "windowkeeper replay: --budget-tokens is missing"),
        ("--strategy sliding_window", "--budget-tokens is missing; allowed: a whole"),
        ("--budget-tokens 9 --strategy summarize_oldest", "windowkeeper replay: --strategy is"),
        (
            "--budget-tokens 9 --cache-ttl-seconds 0",
            "windowkeeper replay: --cache-ttl-seconds is 0",
        ),
        ("--budget-tokens 9", "there is no model call to replay"),
    ],
)
def test_refusals(tmp_path, flags, fault):
    done = replay(save(tmp_path / "s.jsonl", [chat.user("hi")]), *flags.split())
    assert done.exit_code == 1
    assert fault in done.stderr
