import json
from itertools import pairwise
from pathlib import Path

import pytest

from support.chat import (
    MARKER,
    assistant,
    lines,
    spans,
    step,
    system,
    text_of,
    user,
    without_notices,
)
from support.excerpts import assert_faithful
from windowkeeper import WindowKeeper
from windowkeeper.strategies.distill import cut


def window(keeper, messages, budget=100_000, **options):
    keeper.append_messages("c", messages)
    outcome = keeper.compact_window("c", budget_tokens=budget, **options)
    assert outcome.fits and outcome.tokens <= budget
    return keeper.get_window("c").messages


def said_in(keeper, messages, budget, **options):
    return without_notices(window(keeper, messages, budget, **options))


def work(count, start=0, size=60):
    return [m for n in range(start, start + count) for m in step("look", lines(f"k{n}", size), n=n)]


def test_lines_that_differ_only_in_their_time_are_folded_on_arrival(keeper):
    log = "\n".join(f"2027-01-02T10:00:{n:02}Z waiting for the lock" for n in range(50))
    shown = window(keeper, [user("Go"), *step("run", log)])[-1]["content"].split("\n")
    assert (shown[0], shown[2]) == (log.split("\n")[0], log.split("\n")[-1])
    assert shown[1].startswith("[... 48 duplicate lines -> ") and shown[1].endswith(":2-49]")
    assert Path(spans(shown[1])[0].removesuffix(":2-49")).read_text() == log


@pytest.mark.parametrize(
    "messages",
    [
        step("run", "\n".join(f"10:00:{n:02} waiting for lock {n}" for n in range(50))),
        step("read_file", "a row of the table\n" * 80, path="rows.txt"),
        step("bash", "a row of the table\n" * 80, command="cd x && cat rows.txt"),
        step("mcp__wk__read_elided", "a row of the table\n" * 80),
        step("get_file_contents", "a row of the table\n" * 80),
        step("shell", "a row of the table\n" * 80, command=["cat", "rows.txt"]),
        step("run", "\n".join(f"10:00:{n:02} the lock took 00:01:{n:02}" for n in range(50))),
    ],
    ids=["numbers", "a file", "by a command", "read back", "by any name", "by argv", "durations"],
)
def test_these_new_results_are_shown_whole(keeper, messages):
    assert window(keeper, [user("Go"), *messages])[1:] == messages


def test_a_snapshot_that_barely_changed_shows_the_change(keeper):
    before = lines("page", 120)
    after = before.replace("page-0060", "page-0060 (selected)")
    sent = window(keeper, [user("Go"), *step("snapshot", before)])
    again = window(keeper, step("snapshot", after))
    assert again[: len(sent)] == sent
    assert "page-0060 (selected)" in again[-1]["content"] and len(again[-1]["content"]) < 600


def test_a_line_that_is_only_part_of_an_earlier_line_is_not_a_repeat(keeper):
    before, after = (f"Run\n{n} failed\n{lines('job')}\nleft: {m}" for n, m in [(13, 25), (3, 2)])
    window(keeper, [user("Go"), *step("status", before)])
    shown = window(keeper, step("status", after))[-1]["content"]
    assert shown.startswith("Run\n3 failed\n[... 60 lines") and shown.endswith("\nleft: 2")


def test_a_file_read_twice_is_shown_once_and_moves_when_its_first_copy_leaves(keeper):
    text = lines("file")
    reads = [*step("read_file", text, path="a"), *work(3), *step("read_file", text, path="a")]
    assert text_of(window(keeper, [user("Go"), *reads])).count("file-0030") == 1
    options = {"keep_recent_turns": 1, "keep_last_tool_results": 0}
    assert window(keeper, [], strategy="sliding_window", **options)[-1]["content"] == text


def test_the_latest_of_a_polled_status_outlives_the_earlier_ones(keeper):
    polls = [
        step("status", f"{lines('job', 30)}\nerror: attempt {n} failed", job=1) for n in range(5)
    ]
    messages = [user("Go"), *(m for poll in polls for m in poll), *work(8)]
    assert "attempt 4 failed" in text_of(window(keeper, messages, 2500))


def test_cuts_are_rare_and_between_them_each_window_is_a_prefix_of_the_next(keeper):
    windows = [window(keeper, [user("Go")], 8000)]
    windows += [window(keeper, work(1, n, 25), 8000) for n in range(90)]
    cuts = [(a, b) for a, b in pairwise(windows) if b[: len(a)] != a]
    assert 2 <= len(cuts) <= 9
    assert len(cuts) == len(keeper.list_window_records("c", limit=99).records)


def test_a_cut_leaves_the_short_outcome_of_a_recent_step(keeper):
    text = (
        "The deployment is paused, so the change was saved but will not roll out until someone "
        "resumes it. Nothing else was modified, and the running copies still use the old settings."
    )
    outcome = json.dumps({"content": [{"type": "text", "text": text}], "isError": True})
    messages = [user("Go"), *work(20), *step("apply", outcome), *work(2, 20)]
    assert text in text_of(window(keeper, messages, 3000))


def test_a_later_cut_leaves_the_cached_choices_of_the_one_before(keeper):
    first = window(keeper, [user("Go"), *work(14)], 8000)
    second = window(keeper, work(8, 14), 8000)
    assert second[: len(first) - 3] == first[:-3] and MARKER.search(text_of(first))


def test_every_excerpt_is_faithful_and_no_call_is_changed(keeper):
    messages = [user("Go"), *work(12), *step("orders", json.dumps([{"id": n} for n in range(900)]))]
    originals = {m["tool_call_id"]: m["content"] for m in messages if m["role"] == "tool"}
    shown = window(keeper, messages, 3000)
    assert all(m in messages for m in shown if m["role"] == "assistant")
    edited = [m for m in shown if m["role"] == "tool" and m not in messages]
    for message in edited:
        path = spans(message["content"])[0].rpartition(":")[0]
        assert_faithful(originals[message["tool_call_id"]], message["content"], path)
    assert len(edited) > 3


def test_a_line_comes_back_once_the_user_names_it(keeper):
    shown = text_of(window(keeper, [user("Go"), *work(14, size=200)], 8000))
    lost = next(f"k{n}-0041" for n in range(12, 8, -1) if f"k{n}-0041" not in shown)
    more = [assistant("Done."), user(f"What did {lost} weigh?"), *work(8, 14)]
    assert f"{lost} weighs" in text_of(window(keeper, more, 8000))


def test_a_new_result_that_fits_is_whole_and_one_that_does_not_is_an_excerpt(keeper):
    fitting = step("look", lines("new", 150))
    assert window(keeper, [user("Go"), *work(8), *fitting], 2600)[-2:] == fitting
    shown = window(keeper, step("look", lines("huge", 2000), id="huge-1500"), 2600)[-1]["content"]
    assert "huge-1500 weighs" in shown and MARKER.search(shown)


def chat(count, words):
    pairs = ((user(f"Question {n}? " + words), assistant(lines(f"a{n}", 15))) for n in range(count))
    return [system("Be brief."), *(m for pair in pairs for m in pair), user("And now?")]


def test_answers_go_oldest_first_and_say_that_they_were_given(keeper):
    messages = chat(10, "")
    shown = window(keeper, messages, 1500)
    said = without_notices(shown)
    assert [m for m in messages if m["role"] != "assistant" and m not in said] == []
    kept = [m for m in said if m["role"] == "assistant"]
    assert 0 < len(kept) < 10 and kept == messages[2::2][-len(kept) :]
    assert text_of(shown).count("you answered this") == 10 - len(kept)


def test_the_users_words_go_last_and_the_first_request_last_of_all(keeper):
    messages = chat(10, "Mind the rule. " * 40)
    shown = said_in(keeper, messages, 900)
    said = [m for m in shown if m in messages]
    assert said[:2] == messages[:2] and 3 < len(said) < 10
    asked = [m for m in said[2:] if m["role"] == "user"]
    assert asked == messages[1::2][-len(asked) :]


@pytest.mark.parametrize("size", [25, 200])
@pytest.mark.parametrize(
    "say",
    [assistant, lambda text: user(f"<bash-stdout>{text}</bash-stdout>")],
    ids=["model", "host"],
)
def test_a_long_last_message_goes_before_the_users_words(keeper, say, size):
    messages = chat(10, "Mind the rule. " * 5)
    keeper.append_messages("c", [], host="claude-code")
    shown = window(keeper, [*messages, say(lines("last", size))], 550)
    assert all(m["content"] in text_of(shown) for m in messages if m["role"] != "assistant")
    assert "last-0007" in keeper.read_original(spans(shown[-1]["content"])[-1])


@pytest.mark.parametrize("budget", range(260, 440, 30))
def test_the_budget_is_met_though_a_long_home_makes_markers_dear(tmp_path, budget):
    with WindowKeeper(tmp_path / ("d3e1f-" * 8)) as keeper:
        shown = window(keeper, [*chat(10, "Mind the rule."), *step("look", lines("a"))], budget)
    assert "And now?" in text_of(shown)


def test_one_oversized_call_does_not_cost_the_users_words(keeper):
    keeper.append_messages("c", [*chat(3, ""), *step("write", "saved", body=lines("body", 200))])
    outcome = keeper.compact_window("c", budget_tokens=1000)
    shown = text_of(keeper.get_window("c").messages)
    assert not outcome.fits and outcome.record.refusals
    assert "Question 0?" in shown and "saved" in shown


def test_a_kept_tools_result_stays_whole(keeper):
    plan = step("plan_make", lines("plan"))
    assert said_in(keeper, [user("Go"), *plan, *work(20)], 3000, keep_tools=["plan_*"])[1:3] == plan


@pytest.mark.parametrize(("pause", "cuts"), [(299, False), (301, True)])
def test_a_cold_cache_makes_a_cut_free(home, pause, cuts):
    now = 0
    keeper = WindowKeeper(home, clock=lambda: now)
    before = window(keeper, [user("Go"), *work(8), assistant("Done.")], 9000, cache_ttl_seconds=300)
    now = pause
    assert (window(keeper, [user("More")], 9000)[:-1] != before) == cuts


def test_the_originals_behind_a_window_are_bounded(keeper, monkeypatch):
    monkeypatch.setattr(cut, "FEWEST_ORIGINALS", 0)
    window(keeper, [user("Go")], 4000)
    for n in range(25):
        window(keeper, step("look", f"{lines(f'k{n}', 200)}\nerror: k{n} is late", n=n), 4000)
    _, current = keeper._store.snapshot("c")
    assert sum(piece.tokens for piece in current.pieces) < (cut.MOST_ORIGINALS + 2) * 4000
