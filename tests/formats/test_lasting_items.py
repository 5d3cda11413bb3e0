"""Items and fields that a provider, or the work, still needs after a cut."""

import pytest

from support import providers
from support.chat import lines, spans
from support.dialects import Anthropic, Call, Gemini, Responses, png, texts
from windowkeeper import count_tokens

CLAUDE, OPENAI = Anthropic(), Responses()
BARE = {"strategy": "sliding_window", "keep_recent_turns": 1, "keep_last_tool_results": 0}
every_cut = pytest.mark.parametrize(
    "policy", [BARE, {"budget_tokens": 700}], ids=["bare", "distill"]
)


def window_of(keeper, dialect, history, **policy):
    policy = policy or {"budget_tokens": 10**6}
    prepared = keeper.prepare_request("c", dialect.request(history), **policy)
    window = prepared.request[dialect.messages_key]
    assert prepared.fits and providers.faults(dialect.name, window) == []
    return window


def by_model(*blocks):
    return [{"role": "assistant", "content": list(blocks)}]


FOUND = {"type": "tool_search_tool_search_result", "tool_references": CLAUDE.load_tool("t")}
LOADED = {"type": "tool_search_output", "execution": "server", "tools": [OPENAI.tool("t", "")]}
LASTING = {
    "client search": (OPENAI, OPENAI.load_tool("t")),
    "server search": (OPENAI, [{"type": "tool_search_call", "execution": "server"}, LOADED]),
    "task": (OPENAI, OPENAI.task("Port the parser.")),
    "agent's message": (OPENAI, OPENAI.agent_message("Port the parser.")),
    "unknown reference": (OPENAI, OPENAI.references("cmp_1")),
    "tool_reference": (CLAUDE, CLAUDE.exchange("search", CLAUDE.load_tool("t"))),
    "Anthropic's search": (
        CLAUDE,
        by_model(
            {"type": "server_tool_use", "id": "s", "name": "tool_search_tool_regex", "input": {}},
            {"type": "tool_search_tool_result", "tool_use_id": "s", "content": FOUND},
        ),
    ),
    "listing": (CLAUDE, by_model({"type": "mcp_tool_listing", "tools": [{"name": "t"}]})),
}


@every_cut
@pytest.mark.parametrize(("dialect", "items"), LASTING.values(), ids=LASTING)
def test_what_loads_tools_or_delivers_a_task_stays(keeper, dialect, items, policy):
    history = dialect.user("Go.") + items + dialect.user("On.") + dialect.work(*"abcd")
    assert window_of(keeper, dialect, history) == history
    window = window_of(keeper, dialect, history, **policy)
    assert len(window) < len(history) and window[1 : 1 + len(items)] == items


@every_cut
def test_a_thread_may_open_with_its_task(keeper, policy):
    task = OPENAI.task(lines("step", 20))
    assert window_of(keeper, OPENAI, task) == task
    window = window_of(keeper, OPENAI, task + OPENAI.work(*"abcd"), **policy)
    assert window[0]["output"].startswith(task[0]["output"])


@pytest.mark.parametrize("as_given", [{"type": "item_reference"}, {}])
def test_an_output_stays_or_goes_with_the_reference_to_its_call(keeper, as_given):
    history = OPENAI.user("Go.")
    for name in "abc":
        history += [as_given | {"id": f"{prefix}_{name}"} for prefix in ("rs", "msg", "fc")]
        history += OPENAI.results([(Call("look", name), lines(name))])
    for policy, sent in (({"budget_tokens": 10**6}, history[1:]), (BARE, history[-4:])):
        assert (
            keeper.prepare_request("c", OPENAI.request(history), **policy).request["input"][1:]
            == sent
        )


@pytest.mark.parametrize("dialect", [Gemini(), Gemini(snake_case=True)])
@pytest.mark.parametrize("rest", [{}, {"page": lines("page", 300)}], ids=["alone", "with text"])
def test_computer_use_keeps_its_fields_when_it_is_shortened(keeper, dialect, rest):
    call, fields = Call("confirm_at", None), {"url": "https://a", "safety_acknowledgement": "true"}
    history = dialect.user("Go.") + dialect.step("", [call])
    history += dialect.responded(call, fields | rest, png(8, 8))
    (part,) = window_of(keeper, dialect, history, budget_tokens=500)[-1]["parts"]
    response = part[dialect.key("function", "response")]["response"]
    assert response.items() >= fields.items() and spans(texts(response))


@pytest.mark.parametrize("response", [{"url": "https://a"}, {"current_url": "a", "tabs": [1, 2]}])
def test_a_notice_leaves_a_gemini_response_as_it_was(keeper, response):
    dialect, call = Gemini(), Call("browse", None)
    history = dialect.user("Go.") + dialect.step("", [call]) + dialect.responded(call, response)
    window = window_of(
        keeper, dialect, history + dialect.work(*"ab"), keep_tools=["browse"], **BARE
    )
    sent = window[2]["parts"][0]["functionResponse"]["response"]
    assert sent.pop("note").startswith("[... 1 turn") and sent == response


def test_a_made_up_result_has_the_fields_that_tie_it_to_its_call(keeper):
    (step,) = CLAUDE.step("", [Call("click", "1")])
    step["content"][0]["toolset_name"] = "browser"
    window = window_of(keeper, CLAUDE, [*CLAUDE.user("Go."), step, *CLAUDE.user("Stop.")])
    assert window[2]["content"][0]["toolset_name"] == "browser"
    caller = {"caller": {"type": "program", "caller_id": "p"}}
    history = [*OPENAI.user("Go."), OPENAI.work("a")[0] | caller, *OPENAI.user("Stop.")]
    assert window_of(keeper, OPENAI, history)[2].items() >= caller.items()


@pytest.mark.parametrize(
    "history",
    [
        CLAUDE.user("Go.") + CLAUDE.step("Done.") + CLAUDE.effort("low") + CLAUDE.user("Again."),
        CLAUDE.user("Go.") + CLAUDE.system("Be brief.") + CLAUDE.effort("low") + CLAUDE.work("a"),
        by_model(
            {"type": "compaction", "content": "So far."},
            {"type": "tool_use", "id": "1", "name": "a", "input": {}},
        )
        + CLAUDE.results([(Call("a", "1"), "ok")]),
    ],
)
def test_a_valid_history_comes_back_equal(keeper, history):
    assert window_of(keeper, CLAUDE, history) == history


def test_a_custom_tool_may_answer_more_than_once(keeper):
    history = OPENAI.user("Go.") + OPENAI.script("Started.", "Half done.", "42")
    assert window_of(keeper, OPENAI, history) == history


@every_cut
@pytest.mark.parametrize(
    "first_output", ["ok", CLAUDE.load_tool("t"), [CLAUDE.source("text", "A")]]
)
@pytest.mark.parametrize("named", [{}, {"thinking": "manual"}], ids=["default", "manual"])
def test_a_turn_that_only_opens_with_thinking_still_does(keeper, policy, first_output, named):
    request = CLAUDE.user("Go.")
    first = CLAUDE.exchange("find", first_output, providers.sign(request, "s"))
    keeper.append_messages("c", request + first + CLAUDE.work(*"abcdefghijkl"))
    assert keeper.compact_window("c", **policy, **named).record.removed_message_count
    window = keeper.get_window("c").messages
    assert providers.faults("anthropic", window, "manual") == []
    assert named or providers.faults("anthropic", window, "prefix_checked") == []


def test_long_thinking_is_not_held_unless_it_is_known_to_be_manual(keeper):
    first = CLAUDE.exchange("find", "ok", "s" * 9000)
    history = CLAUDE.user("Go.") + first + CLAUDE.work("a")
    assert first[0] not in window_of(keeper, CLAUDE, history, budget_tokens=1500)


def test_only_the_reminder_that_is_still_shown_is_counted(keeper):
    reminder, plain, reminded = (
        CLAUDE.reminder(lines("mind")),
        CLAUDE.user("Go."),
        CLAUDE.user("Go."),
    )
    for step in (CLAUDE.exchange("a", "ok") for _ in range(20)):
        plain, reminded = plain + step, reminded + step + reminder
    extra = keeper.append_messages("c", reminded).tokens - keeper.append_messages("p", plain).tokens
    assert extra == count_tokens(lines("mind")) + 4
    assert keeper.compact_window("c", budget_tokens=2000).record is None
    assert keeper.get_window("c").messages == reminded


@every_cut
def test_cleared_reminders_are_not_held_and_never_shown_again(keeper, policy):
    history = CLAUDE.user("Go.") + CLAUDE.reminder("Step 0.")
    for n in range(1, 30):
        history += CLAUDE.exchange("a", lines(f"a{n}", 5)) + CLAUDE.reminder(f"Step {n}.")
    window = window_of(keeper, CLAUDE, history, **policy)
    assert providers.reminders_shown(window) == CLAUDE.reminder("Step 29.")
    assert texts(window).count("Step ") <= 1 + sum(m["role"] == "assistant" for m in window)


@pytest.mark.parametrize("action", ["click_at", "a_users_own"])
def test_no_result_is_made_up_for_computer_use_since_it_would_need_a_url(keeper, action):
    dialect, opening = Gemini(), Call("navigate", None)
    history = dialect.user("Go.")
    if action == "a_users_own":
        history += dialect.step("", [opening])
        history += dialect.responded(opening, {"url": "https://a"}, png(8, 8))
    given = history + dialect.step("", [Call(action, None)]) + dialect.user("Stop.")
    assert window_of(keeper, dialect, given) == history + dialect.user("Stop.")
