"""A home that release 0.1.0 wrote opens whole. tests/support/first_release.py made it."""

import json
import signal
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from support.chat import assistant, lines, step, user
from support.dialects import DIALECTS, texts
from support.first_release import everything_in
from support.stored import run_sql
from windowkeeper import WindowKeeper
from windowkeeper.formats.openai_responses import OpenAIResponses
from windowkeeper.ledger.migrations import VERSION

# Each child opens the home, and is killed as SQLite begins one more statement than the last was.
KILLER = """
import itertools, os, signal, sqlite3, sys
import sqlite_utils
from windowkeeper import WindowKeeper

def state():
    db = sqlite3.connect(sys.argv[1] + "/windowkeeper.db")
    tables = db.execute("SELECT sql FROM sqlite_master").fetchall()
    rows = [db.execute(f"SELECT * FROM {t}").fetchall() for t in ("conversations", "messages")]
    version = db.execute("PRAGMA user_version").fetchone()[0]
    db.close()
    return version, tables, rows

before, connect = state(), sqlite3.connect
for limit in itertools.count(1, 3):
    if not (child := os.fork()):
        counter = itertools.count(1)
        def traced(*arguments, **options):
            db = connect(*arguments, **options)
            db.execute("PRAGMA cache_size = 1")  # so that unfinished work reaches the disk
            db.set_trace_callback(
                lambda _: next(counter) == limit and os.kill(os.getpid(), signal.SIGKILL)
            )
            return db
        sqlite3.connect = traced
        WindowKeeper(sys.argv[1]).list_conversations()
        os._exit(0)
    status = os.waitpid(child, 0)[1]
    if state()[0] > 1:
        break
    assert state() == before
    print(os.WTERMSIG(status))
"""


@pytest.fixture
def released(home):
    """What the release showed of the home, which is now unpacked in another place."""
    with tarfile.open(Path(__file__).with_name("format_1.tar.gz")) as tar:
        tar.extractall(home.parent, filter="data")
    return json.loads((home.parent / "seen.json").read_text())


def test_the_copies_that_the_release_made_of_a_session_are_forgotten_with_it(home, released):
    session = "codex:019d7e36-577c-7d90-9f1c-a447ba2254b4"
    names = [session, f"{session}-a831c8", f"{session}-b8a396d6"]
    rename = "UPDATE conversations SET host = 'codex', name = '{}' WHERE id = {};"
    run_sql(home, "".join(rename.format(name, n) for n, name in enumerate(names, 1)))
    with WindowKeeper(home) as keeper:
        assert keeper.forget(session) == names


def check(home, released):
    with WindowKeeper(home) as keeper:
        seen = json.loads(json.dumps(everything_in(keeper)).replace(str(home), released["home"]))
    for name in seen.keys() - {"found"}:
        assert all(record.pop("reason") is None for record in seen[name]["records"])
        for loss in seen[name]["lost"]["results"]:
            assert loss.pop("tokens_before") is loss.pop("tokens_after") is None
        del seen[name]["listed"]["session"], seen[name]["listed"]["agent"]  # format 2 adds them
        seen[name]["savings"] = released["seen"][name]["savings"]  # an estimate, which has improved
    for name in DIALECTS:
        add_what_a_rewind_brought_back(home, seen[name], released["seen"][name])
    assert seen == released["seen"]


def add_what_a_rewind_brought_back(home, seen, released):
    """The release still listed the first result as lost. It is whole again, and can be read."""
    back, lost = released["lost"]["results"][0], seen["lost"]
    assert lines("a", 40) in texts(seen["windows"][0])
    lost["results"].insert(0, back)
    lost["tools"].insert(0, back["tool"])
    with WindowKeeper(home) as keeper:
        seen["originals"][back["recover_at"]] = keeper.read_original(back["recover_at"])


def query(home, sql):
    with closing(sqlite3.connect(home / "windowkeeper.db")) as db:
        return db.execute(sql).fetchall()


def test_every_message_window_record_and_marker_is_as_it_was(home, released):
    assert query(home, "PRAGMA user_version") == [(1,)]
    assert sum(len(one.get("originals", ())) for one in released["seen"].values()) > 40
    check(home, released)
    assert query(home, "PRAGMA user_version") == [(VERSION,)]
    assert query(home, "PRAGMA integrity_check") == [("ok",)]


def test_its_files_can_still_be_rebuilt(home, released):
    for file in home.glob("*/*"):
        file.unlink()
    check(home, released)


def test_it_has_the_schema_of_a_new_home_and_the_facts_that_ids_had(home, released, tmp_path):
    for folder in (home, tmp_path / "new"):
        with WindowKeeper(folder) as keeper:
            keeper.list_conversations()
    schema = "SELECT name, sql FROM sqlite_master ORDER BY name"
    assert query(home, schema) == query(tmp_path / "new", schema)
    assert dict(query(home, "SELECT name, kind FROM conversations WHERE kind != 'managed'")) == {
        "wrapped": "results",
        "codex:s1": "saved",
        "claude-code:s1:live": "followed",
    }
    sessions = "SELECT host, session, agent FROM conversations WHERE session NOT NULL ORDER BY host"
    assert query(home, sessions) == [("claude-code", "s1", None), ("codex", "s1", None)]


def test_its_model_calls_have_the_windows_that_they_were_sent(home, released):
    loop = released["seen"]["loop"]
    with WindowKeeper(home) as keeper:
        for record in loop["records"]:
            at_call = keeper.get_window("loop", call=record["iteration"] + 1)
            assert at_call == keeper.get_window("loop", at=record["id"])
        assert keeper.get_window("loop", call=1).messages == loop["messages"][:2]
        savings = keeper.stats("loop").total
    assert savings.bill == pytest.approx(loop["savings"]["bill"], rel=0.01)
    assert savings.unmanaged_bill == loop["savings"]["unmanaged_bill"]


def test_a_conversation_goes_on_by_either_way(home, released):
    before = released["seen"]["loop"]
    history = [*before["messages"], assistant("Done."), user("More."), *step("z", lines("z", 3))]
    with WindowKeeper(home) as keeper:
        assert keeper.append_messages("loop", history[:-2], at=0).stored == 2
        sent = keeper.prepare_request("loop", {"messages": history}).request["messages"]
        assert sent == [*before["windows"][0]["messages"], *history[-4:]]


@pytest.mark.skipif(sys.platform == "win32", reason="it needs fork")
def test_a_kill_at_any_point_loses_nothing(home, released):
    signals = subprocess.check_output([sys.executable, "-c", KILLER, home], text=True).split()
    assert len(signals) > 10 and set(signals) == {str(int(signal.SIGKILL))}
    check(home, released)


def test_programs_that_open_it_together_all_succeed(home, released):
    opening = "from windowkeeper import WindowKeeper; WindowKeeper().list_conversations()"
    programs = [subprocess.Popen([sys.executable, "-c", opening]) for _ in range(4)]
    assert [program.wait() for program in programs] == [0] * 4
    check(home, released)


def test_an_item_keeps_the_kind_that_it_was_archived_under(home, monkeypatch):
    dialect, trigger = DIALECTS["openai-responses"], {"type": "compaction_trigger"}
    history = [*dialect.user("Go."), trigger, *dialect.work(*"abc")]
    with monkeypatch.context() as release, WindowKeeper(home) as keeper:
        read = OpenAIResponses.read

        def as_released(format, item):
            parts = read(format, item)
            return [replace(parts[0], kind="reply")] if item == trigger else parts

        release.setattr(OpenAIResponses, "read", as_released)
        keeper.append_messages("c", history)
        keeper.compact_window("c", budget_tokens=200)
    (archive,) = home.glob("*/turns.txt")
    written = archive.read_text()
    archive.unlink()
    with WindowKeeper(home) as keeper:
        assert "compaction_trigger" in written and keeper.read_original(str(archive)) == written
