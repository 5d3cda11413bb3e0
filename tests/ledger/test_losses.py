"""What `list_dropped_tools` and the view `lost_results` say was lost."""

import sqlite3
from contextlib import closing

from support.chat import lines, step, user
from support.stored import history
from windowkeeper import count_tokens

LAST_TURN = {"strategy": "sliding_window", "keep_recent_turns": 1, "keep_last_tool_results": 0}


def lost(keeper, name="c"):
    """Each result's tool, what happened to it and its sizes, on which the tool and view agree."""
    columns = ["tool", "how", "tokens", "tokens_before", "tokens_after"]
    results = keeper.list_dropped_tools(name).results
    listed = [tuple(getattr(result, column) for column in columns) for result in results]
    with closing(sqlite3.connect(keeper.home / "windowkeeper.db")) as db:
        query = f"SELECT {', '.join(columns)} FROM lost_results WHERE conversation = ?"
        assert sorted(db.execute(query, [name])) == sorted(listed)
    return listed


def test_a_loss_has_its_size_just_before_and_after(keeper):
    text = lines("crate", 200)
    keeper.append_messages("c", [user("Weigh the crates."), *step("weigh", text)])
    whole = before = count_tokens(text)
    for budget in (1000, 300):
        keeper.compact_window("c", budget_tokens=budget)
        after = count_tokens(keeper.get_window("c").messages[-1]["content"])
        assert after < before
        assert lost(keeper) == [("weigh", "elided", whole, before, after)]
        before = after
    keeper.append_messages("c", step("ping", "up"))
    keeper.compact_window("c", **LAST_TURN)
    assert lost(keeper) == [("weigh", "dropped", whole, before, 0)]


def test_a_repeat_that_is_whole_again_is_lost_only_under_its_record(keeper):
    said = [user("Weigh the crates."), *step("first", lines("crate")), *step("other", lines("box"))]
    keeper.prepare_request("c", {"messages": said}, budget_tokens=9000)
    said += step("again", lines("crate"))
    folded = keeper.prepare_request("c", {"messages": said}).record
    assert [loss[:2] for loss in lost(keeper)] == [("again", "elided")]
    keeper.compact_window("c", **LAST_TURN)
    assert keeper.get_window("c").messages[-1] == said[-1]
    assert [loss[:2] for loss in lost(keeper)] == [("first", "dropped"), ("other", "dropped")]
    assert keeper.list_dropped_tools("c").tools == ["first", "other"]
    assert keeper.list_dropped_tools("c", folded.id).tools == ["again"]


def test_what_a_rewind_brings_back_is_no_longer_lost(keeper):
    said = history(4)
    for name in ("c", "other"):
        keeper.prepare_request(name, {"messages": said}, **LAST_TURN)
    back = keeper.prepare_request("c", {"messages": said[:3]})
    assert back.request["messages"] == said[:3]
    assert [loss[0] for loss in lost(keeper)] == ["tool_1", "tool_2"]
    assert [loss[0] for loss in lost(keeper, "other")] == ["tool_0", "tool_1", "tool_2"]
