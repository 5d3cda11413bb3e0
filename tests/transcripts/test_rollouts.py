"""Reverts, forks, subagents and compression, in the files that the real Codex writes."""

import json
import os
import shutil
import time

import pytest

from support import codex
from support.hosts import Account
from support.sessions import Codex, save
from windowkeeper import InputError, files_in, read_transcript
from windowkeeper_mcp.codex import calling_conversation


@pytest.fixture
def account(tmp_path, home, monkeypatch):
    account = Account(tmp_path, home)
    account.add_real_hosts()
    config = "features.local_thread_store_compression = true\n" + codex.CONFIG
    account.codex = account.write(".codex/config.toml", config).parent
    monkeypatch.setenv("CODEX_HOME", str(account.codex))
    return account


def asked(items):
    texts = [item["content"][0]["text"] for item in items if item.get("role") == "user"]
    return [text for text in texts if not text.startswith("<")]


def import_all(account, keeper):
    folders = account.codex / "sessions", account.codex / "archived_sessions"
    files = files_in(*filter(os.path.isdir, folders))
    return [one for file in files for one in keeper.import_file(file)]


def test_the_calling_thread_is_followed_through_reverts(account, keeper):
    def stored():
        assert calling_conversation(keeper, {"threadId": thread}) == f"codex:{thread}"
        return asked(keeper.export(f"codex:{thread}"))

    with codex.app_server(account) as app:
        thread = app.start()
        first, second = app.turn(thread, "one"), app.turn(thread, "two")
        assert stored() == ["one", "two"]
        app.ask("thread/revert", threadId=thread, beforeTurnId=second)
        assert stored() == ["one"]
        app.turn(thread, "three")
        app.ask("thread/revert", threadId=thread, beforeTurnId=app.turn(thread, "four"))
        app.turn(thread, "five")
        assert stored() == asked(app.requests[-1]["input"]) == ["one", "three", "five"]
        app.ask("thread/revert", threadId=thread, beforeTurnId=first)
        app.turn(thread, "six")
        assert stored() == asked(app.requests[-1]["input"]) == ["six"]


def test_a_fork_has_its_history_though_archived_or_compressed(account, keeper, tmp_path):
    with codex.app_server(account) as app:
        thread = app.start()
        app.turn(thread, "one")
        app.ask("thread/revert", threadId=thread, beforeTurnId=app.turn(thread, "undone"))
        app.turn(thread, "two")
        fork = app.ask("thread/fork", threadId=thread)["thread"]["id"]
        app.turn(thread, "only in the source")
        app.turn(fork, "only in the fork")
        sent = app.requests[-1]["input"]
        app.ask("thread/archive", threadId=fork)

    # Codex compresses old files as it starts, if it has not looked lately.
    shutil.rmtree(account.codex / ".tmp")
    for file in account.codex.rglob("rollout-*.jsonl"):
        os.utime(file, (1e9, 1e9))
    with codex.app_server(account) as app:
        while list(account.codex.rglob("rollout-*.jsonl")):
            assert app.process.poll() is None
            time.sleep(0.05)

    assert [one.unknown_rows for one in import_all(account, keeper)] == [(), ()]
    assert [one.stored for one in import_all(account, keeper)] == [0, 0]
    assert asked(keeper.export(f"codex:{thread}")) == ["one", "two", "only in the source"]
    assert (
        asked(keeper.export(f"codex:{fork}")) == asked(sent) == ["one", "two", "only in the fork"]
    )

    alone = shutil.copy(next(account.codex.rglob(f"*{fork}.jsonl.zst")), tmp_path)
    with pytest.raises(InputError, match="its earlier history is in the rollout"):
        read_transcript(alone)


def test_a_subagent_knows_its_session_and_keeps_its_threads_id(account, keeper):
    spawn = codex.call("spawn_agent", "multi_agent_v1", message="look", fork_context=False)
    with codex.app_server(account, spawn) as app:
        app.turn(thread := app.start(), "delegate")
        while not any(asked(request["input"]) == ["look"] for request in app.requests):
            assert app.process.poll() is None
            time.sleep(0.05)
    [output] = {i["output"] for r in app.requests for i in r["input"] if "output" in i}
    agent = json.loads(output)["agent_id"]
    found = map(read_transcript, files_in(account.codex / "sessions"))
    assert {(one.session, one.agent) for one in found} == {(thread, None), (thread, agent)}
    stored = {one.conversation for one in import_all(account, keeper)}
    assert stored == {f"codex:{thread}", f"codex:{agent}"}


@pytest.mark.parametrize("name", ["abc", "../*", None])
def test_a_history_that_leads_in_a_circle_or_nowhere_is_refused(tmp_path, name):
    log = Codex("abc")
    log.rows[0]["payload"]["history_base"] = {"thread_id": name, "end_ordinal_exclusive": 5}
    with pytest.raises(InputError, match="history"):
        read_transcript(save(tmp_path / "rollout-2027-01-04T19-00-15-abc.jsonl", log.rows))
