"""Processes that share a home and die without warning. WINDOWKEEPER_TEST_KILLS sets how often."""

import os
import sqlite3
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from support.chat import spans, text_of
from support.killing import step_of
from support.stored import on_disk, read_back
from support.tools import ROOT


def check_pairs(messages):
    calls = [call["id"] for m in messages for call in m.get("tool_calls", [])]
    assert calls == [m["tool_call_id"] for m in messages if m["role"] == "tool"]
    return calls


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and SIGKILL")
def test_nothing_acknowledged_is_lost(keeper, home, tmp_path):
    kills = os.environ.get("WINDOWKEEPER_TEST_KILLS", "24")
    command = [sys.executable, "-m", "support.killing", tmp_path, kills, "1"]
    trial = subprocess.run(command, cwd=ROOT / "tests", capture_output=True, text=True)
    assert (trial.returncode, trial.stderr) == (0, "")

    stored, markers = Counter(), 0
    for listed in keeper.list_conversations(limit=100).conversations:
        name = listed.conversation
        ledger = keeper.export(name)
        steps = check_pairs(ledger)
        assert ledger == [message for step_id in steps for message in step_of(step_id)]
        assert listed.messages == len(ledger)
        stored.update(f"{name} {step_id}" for step_id in steps)

        lost = keeper.list_dropped_tools(name, limit=10**6).results
        for result in lost:
            # The file first: read_elided would repair it.
            assert step_of(result.call)[1]["content"] in on_disk(result.recover_at)
        window = keeper.get_window(name).messages
        dropped = [result.call for result in lost if result.how == "dropped"]
        assert sorted(check_pairs(window) + dropped) == sorted(steps)
        for span in spans(text_of(window)):
            assert on_disk(span) == read_back(keeper, span)
            markers += 1

    acknowledged = (tmp_path / "acknowledged").read_text().splitlines()
    print(f"{len(acknowledged)} steps acknowledged, {len(stored)} stored, {markers} markers")
    assert markers
    assert set(acknowledged) <= stored.keys()
    assert set(stored.values()) == {1}
    with closing(sqlite3.connect(home / "windowkeeper.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_threads_share_a_keeper(keeper):
    def take_step(n):
        keeper.append_messages("c", step_of(f"s{n}"))
        keeper.compact_window("c", budget_tokens=900)
        check_pairs(keeper.get_window("c").messages)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(take_step, range(40)))
    assert sorted(check_pairs(keeper.export("c"))) == sorted(f"s{n}" for n in range(40))


# Each child begins to forget, and is killed some statements later than the last was.
FORGETTER = """
import itertools, os, re, signal
from support.stored import archived, history, words_in
from windowkeeper import WindowKeeper

with WindowKeeper() as keeper:
    keeper.append_messages("before", said := history()[:1])
for limit in itertools.count(1, 4):
    with WindowKeeper() as keeper:
        if not keeper.find_conversation("c"):
            archived(keeper, "c", history(3))
        keeper.append_messages("after", said, at=0)
    with WindowKeeper() as running:
        if not (child := os.fork()):
            counter = itertools.count(1)
            with running._store.reading() as db:
                db.execute("PRAGMA cache_size = 1")  # so that unfinished work reaches the disk
                db.set_trace_callback(
                    lambda _: next(counter) == limit and os.kill(os.getpid(), signal.SIGKILL)
                )
            running.forget("c")
            os._exit(0)
        if os.waitpid(child, 0)[1] == 0:
            break
        assert running.export("before") == running.export("after") == said
        if running.find_conversation("c"):
            print("whole" if "crate2-0059" in repr(running.export("c")) else "damaged")
        else:
            print("left" if words_in(running.home, re.compile(r"crate\\d")) else "gone")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it needs fork")
def test_a_forget_that_is_killed_did_nothing_or_is_finished_by_the_next_start():
    command = [sys.executable, "-c", FORGETTER]
    outcomes = subprocess.check_output(command, cwd=ROOT / "tests", text=True)
    assert set(outcomes.split()) == {"whole", "gone"}
