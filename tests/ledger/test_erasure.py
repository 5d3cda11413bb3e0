"""Erased text must be in no file of the home: not the database, its log, or an original."""

import json
import random
import re
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial

import pytest
from click.testing import CliRunner

from support import providers
from support.chat import assistant, lines, step, text_of, user, without_notices
from support.dialects import DIALECTS
from support.stored import archived, history, is_indexed, run_sql, words_in
from windowkeeper import NotFoundError, Origin, StoreError, WindowKeeper
from windowkeeper.keeper import DAY
from windowkeeper_mcp.claude_code import failures
from windowkeeper_mcp.main import main

CHAT = DIALECTS["openai-chat"]
DISCARD = {
    "strategy": "sliding_window",
    "keep_recent_turns": 2,
    "keep_last_tool_results": 0,
    "retention": "discard",
}
SECRET = re.compile(r"secret\d+x|鍵")


def secrets_in(home):
    return words_in(home, SECRET)


def secrets_sent(keeper, conversation):
    return set(SECRET.findall(repr(keeper.get_window(conversation).messages)))


def test_forget_leaves_nothing_of_one_conversation_and_all_of_another(keeper, home):
    for n in range(12):
        for name, word in (("secret0x", f"secret{n}x 機密鍵の値"), ("other", "public")):
            text = f"{word}\n{lines(word, 80)}"
            keeper.append_messages(name, [user(word), *step("run", text, about=word)])
            keeper.compact_window(name, budget_tokens=1500)
    assert keeper.search_history("secret3x", all_conversations=True).hits
    assert is_indexed(home, "機密鍵の値")
    kept = keeper.export("other")

    keeper.forget("secret0x")

    assert secrets_in(home) == set()
    assert not is_indexed(home, "機密鍵の値")
    assert is_indexed(home, "public-0003")
    assert keeper.export("other") == kept
    assert keeper.search_history("public-0003", all_conversations=True).hits


@pytest.mark.parametrize("seed", range(2))
def test_under_discard_the_home_has_only_what_the_windows_have(keeper, home, seed):
    rng = random.Random(seed)
    turns = rng.randrange(2, 40)
    for n in range(150):
        name, word = rng.choice("abc"), f"secret{n}x"
        text = f"{word} " * rng.choice([1, 5, 20, 60, 200, 900])
        said = [user(word), assistant(text)] if n % 7 == 0 else step("run", text, about=word)
        keeper.append_messages(name, said)
        keeper.compact_window(name, **DISCARD | {"keep_recent_turns": turns})
        if n % 25 == 0:
            assert keeper.search_history(word, all_conversations=True).hits
        if n % 5 == 0:
            known = [c.conversation for c in keeper.list_conversations().conversations]
            assert secrets_in(home) == set().union(*(secrets_sent(keeper, c) for c in known))


def test_choosing_discard_late_erases_the_archive_excerpts_and_index(keeper, home):
    keeper.append_messages("c", [user("secret100x 機密鍵の値")])
    for n in range(8):
        keeper.append_messages("c", step("run", lines(f"secret{n}x"), about=f"secret{n}x"))
        keeper.compact_window("c", budget_tokens=1500)
    keeper.search_history("secret1x", all_conversations=True)
    (keeper.folder_of("c") / "turns.txt.draft").write_text("secret1x")

    keeper.append_messages("c", [user("Now for something else"), *step("run", "fine")])
    keeper.compact_window("c", **DISCARD)

    assert secrets_in(home) == set()
    assert not is_indexed(home, "機密鍵の値")
    assert {lost.recover_at for lost in keeper.list_dropped_tools("c").results} == {None}
    assert keeper.search_history("fine", all_conversations=True).hits


def test_discard_erases_the_copies_that_a_rewind_set_aside(keeper, home):
    again = step("run", lines("secret1x"))
    keeper.append_messages("c", [user("one way"), *again])
    keeper.append_messages("c", [user("another"), *again], at=0, rewind=True)
    keeper.append_messages("c", [*step("run", "a"), *step("run", "b")])
    keeper.compact_window("c", **DISCARD)
    assert secrets_in(home) == set()
    assert keeper.append_messages("c", [user("another"), *again], at=0).stored == 0


def use(call_id, *before):
    call = {"type": "tool_use", "id": call_id, "name": "run", "input": {}}
    return {"role": "assistant", "content": [*before, call]}


def answer(call_id, text, *after):
    result = {"type": "tool_result", "tool_use_id": call_id, "content": text}
    return {"role": "user", "content": [result, *after]}


def test_the_users_words_outlive_a_result_in_the_same_message(keeper, home):
    words = {"type": "text", "text": "and keep the tests green"}
    keeper.append_messages("c", [user("go"), use("a"), answer("a", lines("secret1x"), words)])
    earlier = keeper.compact_window("c", **DISCARD).record
    keeper.append_messages("c", [use("b"), answer("b", "b"), use("c"), answer("c", "c")])
    keeper.compact_window("c", **DISCARD)

    assert secrets_in(home) == set()
    with WindowKeeper(home) as fresh:
        assert {"role": "user", "content": [words]} in without_notices(
            fresh.get_window("c").messages
        )
        assert [hit.kind for hit in fresh.search_history("tests green", "c").hits] == ["user"]
        with pytest.raises(NotFoundError, match="erased"):
            fresh.get_window("c", at=earlier.id)


def test_thinking_that_left_early_is_erased_with_its_turn(keeper, home):
    keeper.append_messages("c", [user("go")], format="anthropic")
    for n in range(6):
        thought = {"type": "thinking", "thinking": f"secret{n}x", "signature": "c2ln"}
        thinking = {"role": "assistant", "content": [thought]}
        keeper.append_messages("c", [thinking, use(f"t{n}"), answer(f"t{n}", lines("r"))])
        keeper.compact_window("c", **DISCARD)
    assert secrets_in(home) <= {"secret4x", "secret5x"}


def test_a_result_with_no_call_is_erased(keeper, home):
    keeper.append_messages("c", [user("go"), step("run", "secret1x")[1], assistant("ok")])
    keeper.compact_window("c", **DISCARD)
    assert secrets_in(home) == set()
    assert "ok" in text_of(keeper.get_window("c").messages)


def test_a_result_with_no_call_lasts_until_its_record_is_made(keeper, home):
    keeper.append_messages("c", [user("go")])
    keeper.compact_window("c", **DISCARD)
    keeper.append_messages("c", [step("run", "secret1x")[1], assistant("ok")])
    assert keeper.search_history("secret1x", "c").hits
    keeper.append_messages("c", [assistant("fine")], at=2, rewind=True)
    assert keeper.compact_window("c").record.removed_message_count == 1
    assert secrets_in(home) == set()


def test_a_step_under_discard_runs_no_more_sql_late_than_early(keeper):
    def work_of_a_step():
        ticks = []
        with keeper._store.reading() as db:
            db.set_progress_handler(lambda: ticks.append(1), 10)
        keeper.append_messages("c", step("run", lines("r", 10)))
        keeper.compact_window("c", **DISCARD)
        keeper.get_window("c")
        return len(ticks)

    keeper.append_messages("c", [user("go")])
    work = [work_of_a_step() for _ in range(150)]
    assert 0 < work[-1] <= 1.1 * work[10]


def test_choosing_discard_erases_at_once_with_nothing_to_cut(keeper, home):
    archived(keeper, "cut", history() + step("run", "secret1x") + step("run", "ok"))
    keeper.append_messages("rewound", [user("go"), assistant("secret2x")])
    keeper.append_messages("rewound", [assistant("ok")], at=1, rewind=True)
    for name in ("cut", "rewound"):
        keeper.compact_window(name, **DISCARD | {"keep_recent_turns": 9})
    assert secrets_in(home) == set()


def test_discard_erases_the_system_prompts_and_tools_that_were_replaced(keeper, home):
    for n in range(3):
        request = CHAT.request([user("go")], f"secret{n}x", [("look", f"secret1{n}x")])
        keeper.prepare_request("c", request, **DISCARD)
        assert secrets_in(home) == {f"secret{n}x", f"secret1{n}x"}


@pytest.mark.parametrize("position", range(2, 9))
def test_a_rewind_into_what_discard_erased_leaves_a_valid_window(keeper, position):
    history = [user("go"), *(m for n in range(6) for m in (use(f"t{n}"), answer(f"t{n}", "ok")))]
    keeper.append_messages("c", history)
    keeper.compact_window("c", **DISCARD)
    keeper.append_messages("c", [], at=position, rewind=True)
    for coming in ([], [use("new"), answer("new", "ok")]):
        keeper.append_messages("c", coming)
        window = keeper.get_window("c").messages
        assert providers.faults("anthropic", window) == []
        assert f"[... {position // 2} turn" in repr(window)


def test_after_a_rewind_erased_steps_that_go_together_still_count_as_one_turn(keeper):
    hosted = {"type": "server_tool_use", "id": "srv", "name": "code_execution", "input": {}}
    found = {"type": "code_execution_tool_result", "tool_use_id": "srv", "content": {}}
    steps = [use("a", hosted), use("b"), use("c", found), use("d"), use("e"), use("f")]
    history = [m for one in steps for m in (one, answer(one["content"][-1]["id"], "ok"))]
    keeper.append_messages("c", [user("go"), *history])
    keeper.compact_window("c", **DISCARD)
    assert "[... 2 turns" in repr(keeper.get_window("c").messages)
    keeper.append_messages("c", [], at=7, rewind=True)
    assert "[... 1 turn," in repr(keeper.get_window("c").messages)


def test_many_conversations_go_one_by_one_and_leave_the_others_whole(keeper, home):
    rng, histories = random.Random(0), {n: [] for n in range(12)}
    for _ in range(150):
        history = histories[n := rng.randrange(12)]
        del history[rng.choice([2, 99, 99, 99]) :]
        text = "\n".join(f"secret{n}x {row}" for row in range(rng.choice([1, 9, 30, 90, 400])))
        history += step("run", text, about=f"secret{n}x")
        keeper.prepare_request(str(n), {"messages": [user("go"), *history]}, budget_tokens=900)
    while histories:
        keeper.forget(str(histories.popitem()[0]))
        assert secrets_in(home) == {f"secret{n}x" for n in histories}
        for n, history in histories.items():
            assert keeper.export(str(n)) == [user("go"), *history]


def test_forgetting_changes_few_pages_and_leaves_the_others_indexed(keeper, home):
    def pages():
        run_sql(home, "PRAGMA wal_checkpoint(TRUNCATE)")
        content = subprocess.check_output(["cat", home / "windowkeeper.db"])
        return [content[start : start + 4096] for start in range(0, len(content), 4096)]

    keeper.append_messages("c", [user("hello")])
    for n in range(4):
        keeper.append_messages(f"other {n}", step("run", lines("crate", 9000)))
    keeper.search_history("hello", all_conversations=True)
    before = pages()
    keeper.forget("c")
    assert sum(old != new for old, new in zip(before, pages(), strict=True)) < len(before) / 10
    assert is_indexed(home, "crate-0003") and not is_indexed(home, "hello")


def test_the_room_of_what_was_forgotten_is_used_again(keeper, home):
    sizes = []
    for _ in range(6):
        keeper.append_messages("c", history(30))
        keeper.search_history("crate", all_conversations=True)
        keeper.forget("c")
        sizes.append((home / "windowkeeper.db").stat().st_size)
    assert sizes[-1] <= sizes[1]


def test_the_index_finds_each_conversation_as_slots_are_freed_and_taken(keeper):
    def found(n):
        hits = keeper.search_history(f"parcel{n}x", all_conversations=True).hits
        return [hit.conversation for hit in hits]

    with keeper._store.writing():  # one commit for them all
        for n in range(300):
            keeper.append_messages(str(n), [user(f"parcel{n}x")])
    assert found(299) == ["299"]
    for n in (7, 255, 256):
        keeper.forget(str(n))
        keeper.append_messages(f"new {n}", [user(f"parcel1{n}000x")])
        assert (found(n), found(f"1{n}000"), found(n + 2)) == ([], [f"new {n}"], [str(n + 2)])


@contextmanager
def a_reader_in_a_transaction(home):
    with closing(sqlite3.connect(home / "windowkeeper.db")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM messages").fetchall()
        yield


@pytest.mark.parametrize("next_start", [False, True])
def test_a_forget_that_a_reader_held_up_is_finished_later(home, next_start):
    with WindowKeeper(home, lock_timeout_seconds=0.05) as keeper, WindowKeeper(home) as fresh:
        keeper.append_messages("c", [user("secret1x")])
        with a_reader_in_a_transaction(home), pytest.raises(StoreError, match="copies remain"):
            keeper.forget("c")
        assert secrets_in(home)
        if next_start:
            fresh.list_conversations()
            assert secrets_in(home) == set()
        assert keeper.forget("c") == ["c"]
        assert secrets_in(home) == set()
        with pytest.raises(NotFoundError):
            keeper.forget("c")


def test_a_discard_that_a_reader_held_up_is_finished_by_the_retry(home):
    with WindowKeeper(home, lock_timeout_seconds=0.05) as keeper:
        keeper.append_messages("c", step("run", "secret1x") + history())
        with a_reader_in_a_transaction(home), pytest.raises(StoreError, match="copies remain"):
            keeper.compact_window("c", **DISCARD)
        keeper.compact_window("c", **DISCARD)
        assert secrets_in(home) == set()


def test_others_write_while_forget_waits_for_a_reader(keeper, home):
    keeper.append_messages("c", [user("secret1x")])
    with ThreadPoolExecutor() as pool, a_reader_in_a_transaction(home):
        forgetting = pool.submit(keeper.forget, "c")
        while keeper.find_conversation("c") and not forgetting.done():
            time.sleep(0.01)
        for n in range(20):
            keeper.append_messages("other", [user(str(n))])
        assert not forgetting.done()
    assert forgetting.result() == ["c"]
    assert secrets_in(home) == set()


def test_forget_takes_a_sessions_twins_and_subagents_and_names_them(keeper, home, tmp_path):
    def row(n, **more):
        said = {"type": "user", "uuid": f"u{n}", "parentUuid": None, "message": user(f"secret{n}x")}
        return json.dumps({"sessionId": "S", "timestamp": f"2027-01-01T00:00:0{n}Z"} | said | more)

    rows = [row(0), *(row(n, isSidechain=True, agentId=f"a{n}") for n in (1, 2))]
    (saved := tmp_path / "S.jsonl").write_text("\n".join(rows))
    keeper.import_file(saved)
    for name, session, agent in [("live", "S", None), ("a1 live", "S", "a1"), ("next", "S2", None)]:
        said = [user("secret9x" if session == "S2" else "secret3x")]
        keeper.follow_window(name, said, Origin("claude-code", session=session, agent=agent))

    assert keeper.forget("a1 live") == ["a1 live", "claude-code:S:a1"]
    said = CliRunner().invoke(main, ["forget", "live"]).stdout
    assert said == "Forgot 'live'.\nForgot 'claude-code:S'.\nForgot 'claude-code:S:a2'.\n"
    assert secrets_in(home) == {"secret9x"}


def test_erasing_takes_the_report_pages(keeper):
    keeper.append_messages("c", history())
    for erase in (partial(keeper.compact_window, **DISCARD), keeper.forget):
        (page := keeper.report_path("c")).parent.mkdir(exist_ok=True)
        page.write_text("crate0")
        erase("c")
        assert not page.exists()


def test_forgetting_a_claude_code_session_takes_the_plugins_log(keeper, home):
    keeper.append_messages("other", [user("hello")])
    keeper.follow_window("live", [user("hello")], Origin("claude-code", session="S"))
    failures.log(home, "result", "messages[0].content is 'secret1x'")
    keeper.forget("other")
    assert failures.recent(home, 1)
    keeper.forget("live")
    assert secrets_in(home) == set()


@pytest.mark.parametrize("retention", ["discard", "conversation"])
def test_discard_erases_what_a_summarisers_error_quoted(keeper, home, retention):
    def refuse(prompt):
        raise ValueError(f"cannot read {SECRET.findall(prompt)}")

    policy = {"strategy": "summarize_oldest", "budget_tokens": 900, "keep_recent_turns": 1}
    keeper.append_messages("c", [user("go")])
    for n in range(4):
        keeper.append_messages("c", [*step("run", f"secret{n}x"), *history(3)[1:]])
        failed = keeper.compact_window("c", summarizer=refuse, retention=retention, **policy)
        assert f"secret{n}x" in failed.record.note
        keeper.compact_window("c", summarizer=lambda _: "Crates were weighed.")
    keeper.compact_window("c", retention="discard")
    assert secrets_in(home) == set()
    assert "the summariser failed" in {r.note for r in keeper.list_window_records("c").records}


def test_every_table_of_conversations_rows_is_emptied_by_index(keeper):
    keeper.prepare_request("c", CHAT.request(history(), "Be exact."), budget_tokens=900)
    keeper.forget("c")
    with keeper._store.reading() as db:
        tables = {
            name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type='table'")
        }
        for table in tables - {"homes", "sqlite_sequence"}:
            assert db.execute(f"SELECT * FROM {table}").fetchall() == []
        plan = db.execute("EXPLAIN QUERY PLAN DELETE FROM conversations WHERE id = 1").fetchall()
    assert len(plan) > 5 and [step for *_, step in plan if step.startswith("SCAN")] == []


def test_idle_conversations_expire_on_opening_and_then_daily(home):
    now = [1e9]

    def names(keeper):
        return {found.conversation for found in keeper.list_conversations().conversations}

    with WindowKeeper(home, clock=lambda: now[0]) as keeper:
        keeper.append_messages("old", [user("secret1x")])
        now[0] += 20 * DAY
        keeper.append_messages("recent", [user("secret2x")])
        assert keeper.expire() == []
    (home / "config.toml").write_text("expire_days = 10")
    with WindowKeeper(home, clock=lambda: now[0]) as keeper:
        assert names(keeper) == {"recent"}
        now[0] += 11 * DAY
        keeper.append_messages("new", [user("hello")])
        assert names(keeper) == {"new"}
        assert secrets_in(home) == set()
