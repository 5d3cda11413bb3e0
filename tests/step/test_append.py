"""`at` and `rewind`, and what `append_messages` refuses."""

import pytest

from support import providers
from support.chat import lines
from support.dialects import DIALECTS, Anthropic, Chat, texts
from windowkeeper import HistoryConflictError, InputError, SlidingWindow, WindowKeeper

CHAT = Chat()
HISTORY = CHAT.user("Go.") + CHAT.work("a", "b", "c")
BARE = SlidingWindow(keep_recent_turns=1, keep_last_tool_results=0)


@pytest.fixture
def keeper(keeper):
    keeper.append_messages("c", HISTORY)
    return keeper


def test_stored_messages_are_skipped(keeper):
    keeper.compact_window("c", BARE)
    assert keeper.append_messages("c", HISTORY[:3], at=0, rewind=True).stored == 0
    appended = keeper.append_messages("c", HISTORY[5:] + CHAT.step("Done."), at=5)
    assert (appended.stored, appended.total) == (1, 8)
    assert keeper.export("c") == HISTORY + CHAT.step("Done.")
    assert "a-0001" not in texts(keeper.get_window("c").messages)


def test_the_order_of_keys_is_no_difference(keeper):
    assert keeper.append_messages("c", [{"content": "Go.", "role": "user"}], at=0).stored == 0


def test_a_message_that_differs_is_refused(keeper):
    with pytest.raises(HistoryConflictError, match=r"messages\[1\] .* position 3; set rewind"):
        keeper.append_messages("c", [HISTORY[2], *CHAT.user("No.")], at=2)
    assert keeper.export("c") == HISTORY


@pytest.mark.parametrize("at", [-1, 8, 1.0, True, "0"])
def test_at_must_be_a_position(keeper, at):
    with pytest.raises(InputError, match="allowed: 0 to 7"):
        keeper.append_messages("c", CHAT.user("Hi."), at=at)


def test_rewind_needs_at(keeper):
    with pytest.raises(InputError, match="rewind needs `at`"):
        keeper.append_messages("c", CHAT.user("Hi."), rewind=True)


def test_superseded_messages_leave_the_window_and_stay_in_the_ledger(keeper, home):
    branch = HISTORY[:3] + CHAT.user("Try another way.")
    appended = keeper.append_messages("c", branch, at=0, rewind=True)
    assert (appended.stored, appended.total) == (1, 4)
    with WindowKeeper(home) as later, later._store.reading() as db:
        assert db.execute("SELECT count(*) FROM messages WHERE superseded").fetchone() == (4,)
    assert keeper.get_window("c").messages == keeper.export("c") == branch


def test_rewinding_with_no_messages_cuts_there(keeper):
    assert keeper.append_messages("c", [], at=3, rewind=True).total == 3
    assert keeper.get_window("c").messages == HISTORY[:3]


@pytest.mark.parametrize("dialect", DIALECTS.values(), ids=DIALECTS)
def test_rewinding_into_a_dropped_turn_brings_its_call_back(keeper, dialect):
    messages = dialect.user("Go.") + dialect.work("a", "b", "c")
    keeper.append_messages("d", messages)
    keeper.compact_window("d", BARE)
    other = dialect.exchange("a", "Another outcome.")
    keeper.append_messages("d", other, at=3, rewind=True)
    assert keeper.get_window("d").messages == messages[:3] + other


def test_a_rewind_keeps_the_cuts_before_it(keeper):
    keeper.compact_window("c", BARE)
    window = keeper.get_window("c").messages
    keeper.append_messages("c", CHAT.step("Done.") + CHAT.user("Thanks."))
    keeper.append_messages("c", CHAT.step("Finished."), at=7, rewind=True)
    assert keeper.get_window("c").messages == window + CHAT.step("Finished.")


@pytest.mark.parametrize("coming", [[], CHAT.user("Look again."), CHAT.step("Finished.")])
def test_a_result_that_is_new_again_is_whole_again(keeper, coming):
    keeper.append_messages("c", CHAT.step("Done.") + CHAT.user("Thanks."))
    keeper.compact_window("c", budget_tokens=800)
    excerpt = keeper.get_window("c").messages[-3]
    assert excerpt["role"] == "tool" and excerpt != HISTORY[-1]
    keeper.append_messages("c", coming, at=7, rewind=True)
    is_answered = coming == CHAT.step("Finished.")
    shown = keeper.get_window("c").messages[-1 - len(coming)]
    assert shown == (excerpt if is_answered else HISTORY[-1])


def test_a_request_that_is_live_again_comes_back(keeper):
    keeper.append_messages("c", CHAT.user("New job."))
    keeper.compact_window("c", SlidingWindow(keep_recent_turns=2))
    assert HISTORY[0] not in keeper.get_window("c").messages
    keeper.append_messages("c", CHAT.work("d"), at=7, rewind=True)
    keeper.compact_window("c")
    assert keeper.get_window("c").messages[0] == HISTORY[0]


def test_an_orphan_that_was_rewound_is_forgotten(keeper):
    dialect = Anthropic()
    keeper.append_messages("d", dialect.user("Go.") + dialect.exchange("a", lines("a"))[1:])
    keeper.append_messages("d", dialect.work("b"), at=1, rewind=True)
    assert keeper.compact_window("d", budget_tokens=9000).record is None
    window = keeper.get_window("d").messages
    assert window == keeper.export("d") and providers.faults("anthropic", window) == []


@pytest.mark.parametrize(
    ("message", "fault"),
    [
        ("hello", "must be an object"),
        ({"role": "robot", "content": "x"}, "\"role\" is 'robot'; allowed: system"),
        ({"role": "user"}, '"content" must be a string or an array, but it is missing'),
        ({"role": "user", "content": [7]}, '"content"[0] must be an object'),
        ({"role": "user", "content": [{"type": "text"}]}, '"text" must be a string'),
        ({"role": "tool", "tool_call_id": 7, "content": ""}, '"tool_call_id" must be a string'),
        ({"role": "assistant", "tool_calls": [{"id": "1"}]}, '"function" must be an object'),
        ({"role": "user", "content": "x", "n": float("nan")}, "nan is not JSON"),
        ({"role": "user", "content": "x", "n": 10**5000}, "too many digits"),
        ({"role": "user", "content": "x", "n": {1: 2}}, "keys of an object must be strings"),
        ({"role": "user", "parts": []}, "gemini format, but the conversation is in openai-chat"),
    ],
)
def test_a_malformed_message_is_named_and_nothing_of_the_call_is_stored(keeper, message, fault):
    with pytest.raises(InputError) as caught:
        keeper.append_messages("c", [*CHAT.user("Fine."), message])
    assert "messages[1]" in str(caught.value) and fault in str(caught.value)
    assert keeper.export("c") == keeper.get_window("c").messages == HISTORY


def test_an_absurd_usage_is_refused(keeper):
    with pytest.raises(InputError, match="usage has no prompt size"):
        keeper.append_messages("c", CHAT.step("Done."), usage={"prompt_tokens": 10**30})


def test_a_refused_call_leaves_nothing_for_the_next_to_build_on(keeper, home):
    step, result = CHAT.work("refused")
    with pytest.raises(InputError):
        keeper.append_messages("c", [step, {"role": "nobody"}])
    keeper.append_messages("c", [result, *CHAT.work("d")])
    window = keeper.get_window("c")
    assert providers.faults("openai-chat", window.messages) == []
    with WindowKeeper(home) as reopened:
        assert reopened.get_window("c") == window


def test_a_conversation_that_opens_with_a_slash_command_is_titled_as_it_was_typed(keeper):
    typed = "<command-name>/review</command-name>\n<command-args>the export</command-args>"
    said = CHAT.user(f"<command-message>review</command-message>\n{typed}")
    keeper.append_messages("d", said, host="claude-code")
    titles = {row.title for row in keeper.list_conversations().conversations}
    assert titles == {"Go.", "/review the export"}
