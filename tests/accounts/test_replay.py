"""The scores, on runs small enough to work out on paper."""

import pytest

from support import chat
from windowkeeper.accounts.replay.runs import Run
from windowkeeper.accounts.replay.scoring import score, unmanaged
from windowkeeper.transcripts import Transcript

MESSAGES = [
    chat.user("Refund the order of ada_99"),
    *chat.step("find", '{"note": "paid in full\\nord-7741", "other": "ord-88001"}', who="ada_99"),
    *chat.step("policy", "refunds are allowed within thirty days"),
    *chat.step("refund", "ok", order="ord-7741", who="ada_99", guess="ord-8800"),
    chat.assistant("Refunded."),
]
RUN = Run.of(Transcript(MESSAGES))


def showing(view):
    history = []

    def manager(new):
        history.extend(new)
        return view(history)

    return manager


def test_a_need_is_a_whole_word_first_seen_in_a_result():
    assert [call.needs for call in RUN.calls] == [set(), set(), {"ord-7741"}, set()]


def test_sending_everything_loses_nothing_and_pays_for_each_token_once_in_full():
    found = score(RUN, showing(list), budget=10_000)
    assert {name: share for name, share in found.percentages.items() if share} == {"bill": 100}
    assert (found.calls, found.needy, found.cuts, found.invalid, found.unheard) == (4, 1, 0, 0, 0)
    assert found.bill == pytest.approx(1.25 * found.largest + 0.1 * (found.tokens - found.largest))


def test_keeping_only_the_newest_step_is_blind_and_forgets():
    found = score(RUN, showing(lambda history: history[:1] + history[1:][-2:]), budget=10_000)
    assert (found.blind, found.forgot, found.recent, found.cuts, found.unread) == (1, 3, 6, 2, 0)


def test_faults_are_counted_by_the_window():
    found = score(RUN, showing(lambda history: history[-1:]), budget=1)
    assert (found.invalid, found.unheard, found.over) == (3, 3, 4)


def test_results_replaced_on_arrival_are_unread():
    def blanked(history):
        return [m | {"content": "[... gone]"} if m["role"] == "tool" else m for m in history]

    found = score(RUN, showing(blanked), budget=10_000)
    assert (found.percentages["unread"], found.markers, found.cuts) == (100, 6, 0)


def test_a_pause_makes_the_next_call_pay_in_full():
    paused = Run.of(Transcript(MESSAGES, times=[0, 1, 2, 3, 400, 401, 402, 403]))
    assert [call.cold for call in paused.calls] == [False, False, True, False]
    cached = sum(view.size for view in RUN.views[:3])
    assert unmanaged(paused, 1).bill == pytest.approx(unmanaged(RUN, 1).bill + 1.15 * cached)


OLD, NEW = "timeout_seconds = settings.timeout", "timeout_seconds = settings.timeout / 1000"
READ = chat.step("read_file", f"import os\n{OLD};", path="src/lock.py")
EDIT = chat.step("edit_file", "ok", path="src/lock.py", old=f"{OLD};", new=NEW)
PLAN = chat.step("write_todos", "ok", todos=["fix", "test"])
TEST = chat.step("test", "passed")
WORK = Run.of(Transcript([chat.user("Fix"), *READ, *PLAN, *EDIT, *TEST, chat.assistant("Done")]))


@pytest.mark.parametrize(
    ("last_window", "stale", "untraced", "unplanned"),
    [
        ([*READ, *TEST], 1, 1, 1),
        ([*READ, *EDIT, *TEST], 0, 0, 1),
        ([*PLAN, *TEST], 0, 1, 0),
        ([chat.user("[... 3 turns; edit_file: lock.py]"), *TEST], 0, 0, 1),
    ],
)
def test_a_cut_is_judged_by_what_it_says_of_the_work(last_window, stale, untraced, unplanned):
    found = score(WORK, showing(lambda said: last_window if TEST[1] in said else said), 10_000)
    assert (found.cuts, found.changed, found.planned) == (1, 1, 1)
    assert (found.stale, found.untraced, found.unplanned) == (stale, untraced, unplanned)
