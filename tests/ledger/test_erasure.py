"""Erased text must be in no file of the home: not the database, its log, or an original."""

import random
import re
import sqlite3
from contextlib import closing

import pytest

from support.chat import assistant, lines, step, text_of, user, without_notices
from support.stored import is_indexed, words_in
from windowkeeper import NotFoundError, StoreError, WindowKeeper
from windowkeeper.keeper import DAY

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


def test_forget_says_so_when_a_reader_keeps_the_log(home):
    with WindowKeeper(home, lock_timeout_seconds=0.1) as keeper:
        keeper.append_messages("c", [user("secret1x")])
        with closing(sqlite3.connect(home / "windowkeeper.db")) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT * FROM messages").fetchall()
            with pytest.raises(StoreError, match="copies remain"):
                keeper.forget("c")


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
