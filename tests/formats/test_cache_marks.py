from support import providers
from support.dialects import Anthropic

CLAUDE = Anthropic()
SHORT, HOURLY = {"type": "ephemeral"}, {"type": "ephemeral", "ttl": "1h"}


def said(text, mark=None, key="cache_control"):
    return CLAUDE.user([{"type": "text", "text": text, key: mark}] if mark else text)


def marked(keeper, key="cache_control"):
    window = keeper.get_window("c").messages
    return [b["text"] for message in window for b in providers.blocks(message) if key in b]


def test_moved_marks_are_no_difference_and_the_newest_are_sent(keeper):
    history = []
    for n in range(7):
        appended = keeper.append_messages("c", history + said(f"q{n}", SHORT), at=0)
        assert appended.stored == (2 if n else 1)
        history += said(f"q{n}") + CLAUDE.step("a")
    assert marked(keeper) == ["q5", "q6"]  # which leaves two for the system prompt and the tools
    assert keeper.export("c")[0] == said("q0", SHORT)[0]


def test_as_many_marks_are_sent_as_one_call_brought_up_to_four(keeper):
    messages = [message for n in range(5) for message in said(f"q{n}", SHORT)]
    keeper.append_messages("c", messages[:3])
    assert keeper.get_window("c").messages == messages[:3]
    keeper.append_messages("c", messages, at=0)
    assert marked(keeper) == ["q1", "q2", "q3", "q4"]


def test_no_short_mark_comes_before_a_one_hour_mark(keeper):
    for text, mark in [("a", SHORT), ("b", HOURLY)]:
        keeper.append_messages("c", said(text, mark))
    assert marked(keeper) == ["b"]


def test_marks_inside_results_count(keeper):
    keeper.append_messages("c", CLAUDE.user("Go."))
    for _ in range(6):
        keeper.append_messages("c", CLAUDE.exchange("a", said("ok", SHORT)[0]["content"]))
    assert repr(keeper.get_window("c").messages).count("cache_control") == 2


def test_openais_breakpoints_may_move_and_are_all_sent(keeper):
    key = "prompt_cache_breakpoint"
    for n in range(6):
        keeper.append_messages("c", said(f"q{n}", {"mode": "explicit"}, key))
    assert len(marked(keeper, key)) == 6
    assert keeper.append_messages("c", said("q0"), at=0).stored == 0


def test_a_shortened_result_keeps_its_mark(keeper):
    block = {"type": "text", "text": "still waiting\n" * 400, "cache_control": SHORT}
    keeper.append_messages("c", said("Go.") + CLAUDE.exchange("tail", [block]))
    assert keeper.compact_window("c", budget_tokens=10**6).record.elided_result_count == 1
    (result,) = keeper.get_window("c").messages[-1]["content"]
    assert result["content"][0]["cache_control"] == SHORT
