"""Inferring the format, passing through what needs no edit, and editing each kind of result."""

import json

import pytest

from support import providers
from support.chat import lines, spans
from support.dialects import DIALECTS, Anthropic, Call, Chat, Gemini, Responses, b64, png, texts
from windowkeeper import InputError, SlidingWindow

every_dialect = pytest.mark.parametrize("dialect", DIALECTS.values(), ids=DIALECTS)
BARE = SlidingWindow(keep_recent_turns=1, keep_last_tool_results=0)
LONG = lines("long", 300)


def window_of(keeper, messages, *policy, **options):
    keeper.append_messages("c", messages)
    if policy or options:
        keeper.compact_window("c", *policy, **options)
    return keeper.get_window("c").messages


@every_dialect
def test_the_format_is_inferred_and_an_unedited_window_is_what_went_in(keeper, dialect):
    calls = [Call("a", "1"), Call("b", "2")]
    messages = dialect.picture(png(30, 30), "Go.") + dialect.step("Both.", calls, "signed")
    messages += dialect.results([(calls[1], "two"), (calls[0], "one")], "And hurry.")
    for message in messages:
        message["next_months_field"] = {"n": 2**70}
    assert window_of(keeper, messages, budget_tokens=9000) == messages
    assert keeper.get_window("c").format == dialect.name


@pytest.mark.parametrize(
    ("dialect", "unknown"),
    [
        (Chat(), {"role": "user", "content": [{"type": "hologram", "depth": 3}]}),
        (Anthropic(), {"role": "user", "content": [{"type": "hologram", "depth": 3}]}),
        (Responses(), {"type": "hologram_call", "id": "h", "depth": 3}),
        (Gemini(), {"role": "user", "parts": [{"hologram": {"depth": 3}}]}),
    ],
)
def test_a_block_never_seen_before_passes_through_a_cut(keeper, dialect, unknown):
    messages = [*dialect.user("Go."), *dialect.work("a", "b"), unknown]
    assert window_of(keeper, messages, budget_tokens=400)[-1] == unknown


def test_plain_text_leaves_the_format_open_until_a_message_settles_it(keeper):
    dialect = Anthropic()
    window_of(keeper, dialect.user(LONG) + dialect.step("Read.") + dialect.user("Go."), BARE)
    assert keeper.get_window("c").format is None
    assert providers.faults("anthropic", window_of(keeper, dialect.work("a"))) == []
    assert keeper.get_window("c").format == "anthropic"


@pytest.mark.parametrize(
    ("format", "fault"),
    [("anthropic", "the conversation is in openai-chat"), ("claude", "allowed: openai-chat, ")],
)
def test_a_conversation_has_one_format(keeper, format, fault):
    keeper.append_messages("c", Chat().work("a"))
    with pytest.raises(InputError, match=fault):
        keeper.append_messages("c", Chat().user("Hi."), format=format)


@every_dialect
def test_a_lone_surrogate_is_kept_in_the_ledger_and_never_sent(keeper, dialect):
    messages = dialect.user("Go.") + dialect.exchange("a", "half \ud83d\x00\r\n")
    assert "half \ufffd\x00\r\n" in texts(window_of(keeper, messages))
    assert keeper.export("c") == messages


@pytest.mark.parametrize(
    ("dialect", "empty"),
    [
        (Chat(), {"role": "assistant", "content": None}),
        (Chat(), {"role": "assistant", "content": None, "reasoning_content": "Out of tokens."}),
        (Anthropic(), {"role": "assistant", "content": []}),
        (Anthropic(), {"role": "assistant", "content": [{"type": "text", "text": "\n"}]}),
        (Gemini(), {"role": "model"}),
        (Gemini(), {"role": "model", "parts": []}),
    ],
)
def test_an_empty_reply_is_stored_and_not_sent(keeper, dialect, empty):
    before, after = dialect.user("Go.") + dialect.work("a"), dialect.user("Well?")
    assert window_of(keeper, [*before, empty, *after]) == before + after
    assert empty in keeper.export("c")


@pytest.mark.parametrize("dialect", [Responses(), Anthropic(), Gemini()])
def test_steps_on_both_sides_of_a_gap_are_two_turns(keeper, dialect):
    orphan = dialect.results([(Call("lost", "nobody"), "late")])
    keeper.append_messages("c", dialect.user("Go.") + dialect.step(LONG) + orphan)
    assert "[... 2 turns" in texts(window_of(keeper, dialect.work("a"), BARE))


def test_a_signature_on_an_empty_gemini_part_is_sent(keeper):
    step = {"role": "model", "parts": [{"text": "Done."}, {"text": "", "thoughtSignature": "c2ln"}]}
    assert step in window_of(keeper, [*Gemini().user("Go."), step, *Gemini().user("More.")])


@pytest.mark.parametrize("dialect", [Anthropic(), Gemini()])
def test_results_that_came_apart_are_sent_in_one_message_behind_their_calls(keeper, dialect):
    first, second = Call("a", "1"), Call("b", "2")
    opening = dialect.user("Go.") + dialect.step("", [first, second])
    apart = dialect.results([(first, "one")]) + dialect.user("Well?")
    apart += dialect.results([(second, "two")])
    together = dialect.results([(first, "one"), (second, "two")])
    assert window_of(keeper, opening + apart) == opening + together + dialect.user("Well?")


@pytest.mark.parametrize(("dialect", "moves"), [(Anthropic(), True), (Gemini(), False)])
def test_text_ahead_of_a_result_moves_only_where_it_must(keeper, dialect, moves):
    call = Call("a", "1")
    (ordered,), (given,) = (dialect.results([(call, "one")], "Note this.") for _ in range(2))
    given.get("content", given.get("parts")).reverse()
    window = window_of(keeper, [*dialect.user("Go."), *dialect.step("", [call]), given])
    assert window[-1] == (ordered if moves else given)


def test_system_messages_keep_their_place_before_the_model(keeper):
    dialect = Anthropic()
    messages = dialect.user("Go.") + dialect.system("One.") + dialect.work("a")
    window = window_of(keeper, messages + dialect.system("Two.") + dialect.work("b"), BARE)
    assert [m["role"] for m in window] == ["user", "system", "assistant", "user"]
    assert [block["text"] for block in window[1]["content"]] == ["One.", "Two."]


def test_legacy_function_calls_pair_by_name(keeper):
    step = {"role": "assistant", "content": None, "function_call": {"name": "f", "arguments": "{}"}}
    result = {"role": "function", "name": "f", "content": LONG}
    window = window_of(keeper, [*Chat().user("Go."), step, result, step, result], BARE)
    assert window[1:] == [step, result] and "with results of f" in window[0]["content"]


@pytest.mark.parametrize(
    ("response", "keys"),
    [
        ({"result": LONG}, {"result"}),
        ({"error": LONG}, {"error"}),
        ({"rows": LONG.split("\n"), "error": "partial"}, {"output", "error"}),
    ],
)
@pytest.mark.parametrize("dialect", [Gemini(), Gemini(snake_case=True)])
def test_a_shortened_gemini_response_is_an_object_with_its_error(keeper, dialect, response, keys):
    messages = dialect.user("Go.") + dialect.exchange("a", "")
    key = dialect.key("function", "response")
    original = messages[-1]["parts"][0][key]
    original["response"] = response
    shortened = window_of(keeper, messages, budget_tokens=500)[-1]["parts"][0][key]
    assert shortened["response"].keys() == keys and spans(texts(shortened))
    assert shortened | {"response": response} == original


def test_a_shortened_anthropic_result_keeps_its_fields_and_unknown_blocks(keeper):
    dialect, reference = Anthropic(), {"type": "tool_reference", "tool_name": "b"}
    messages = dialect.user("Go.") + dialect.exchange(
        "a", [{"type": "text", "text": LONG}, reference]
    )
    messages[-1]["content"][0]["is_error"] = True
    (result,) = window_of(keeper, messages, budget_tokens=500)[-1]["content"]
    assert result["is_error"] and result["content"][1:] == [reference] and spans(texts(result))


def test_a_shortened_shell_output_keeps_every_outcome(keeper):
    outcomes = [{"type": "exit", "exit_code": 1}, {"type": "timeout"}]
    call = {"type": "shell_call", "call_id": "1", "action": {"commands": ["make", "sleep 99"]}}
    runs = [{"stdout": LONG, "stderr": "", "outcome": outcome} for outcome in outcomes]
    output = {"type": "shell_call_output", "call_id": "1", "output": runs}
    window = window_of(keeper, [*Responses().user("Go."), call, output], budget_tokens=500)
    assert [run["outcome"] for run in window[-1]["output"]] == outcomes
    assert len(json.dumps(window)) < len(LONG)


@pytest.mark.parametrize(
    ("call", "output"),
    [
        ("custom_tool_call", {"call_id": "1", "output": LONG}),
        ("local_shell_call", {"id": "1", "output": LONG}),
        ("apply_patch_call", {"call_id": "1", "status": "completed"}),
        (
            "computer_call",
            {"call_id": "1", "output": {"image_url": f"data:image/png;base64,{b64(png(99, 99))}"}},
        ),
    ],
)
def test_every_kind_of_responses_call_leaves_with_its_output(keeper, call, output):
    dialect = Responses()
    pair = [
        {"type": call, "call_id": "1", "name": "tool", "input": lines("input")},
        {"type": f"{call}_output", **output},
    ]
    assert window_of(keeper, dialect.user("Go.") + pair)[1:] == pair
    window = window_of(keeper, dialect.work("last"), BARE)
    assert len(window) == 3 and window[0]["content"].startswith("Go.\n\n[... 1 turn")


@pytest.mark.parametrize(
    "block",
    [
        {"type": "document", "title": "Stock", "source": {"type": "text", "data": LONG}},
        {"type": "search_result", "title": "Stock", "content": [{"type": "text", "text": LONG}]},
    ],
)
@pytest.mark.parametrize("citable", [False, True])
def test_a_document_in_a_result_is_shortened_unless_it_may_be_cited(keeper, block, citable):
    block = block | {"citations": {"enabled": citable}}
    messages = Anthropic().user("Go.") + Anthropic().exchange("a", [block])
    window = window_of(keeper, messages, budget_tokens=500)
    assert (window == messages) == citable
    lost = keeper.list_dropped_tools("c").results
    originals = [keeper.read_original(result.recover_at) for result in lost]
    assert originals == ([] if citable else [f"Stock\n{LONG}"])


@pytest.mark.parametrize(
    ("dialect", "setting"),
    [
        (Anthropic(), {"role": "system", "output_config": {"effort": "low"}}),
        (Anthropic(), {"role": "system", "content": [], "output_config": {"effort": "low"}}),
        (Responses(), {"type": "configuration_update", "reasoning": {"effort": "low"}}),
        (Responses(), {"type": "additional_tools", "role": "developer", "tools": []}),
    ],
)
def test_a_change_of_settings_outlives_the_step_behind_it(keeper, dialect, setting):
    messages = [*dialect.user("Go."), setting]
    assert window_of(keeper, messages) == messages
    window = window_of(keeper, dialect.work("first", "last"), BARE)
    assert setting in window and "first-0001" not in texts(window)


def test_an_empty_reply_stays_behind_its_reasoning(keeper):
    dialect = Responses()
    empty = {"type": "message", "role": "assistant", "content": []}
    messages = [*dialect.user("Go."), *dialect.step("", [], "sealed"), empty, *dialect.user("So?")]
    assert window_of(keeper, messages) == messages


def test_a_reply_cut_off_after_its_reasoning_is_stored_and_not_sent(keeper):
    dialect = Responses()
    request, (thought, *_) = dialect.user("Go."), dialect.exchange("a", "ok", "sealed")
    assert window_of(keeper, [*request, thought]) == request
    rest = [*dialect.user("Think less."), *dialect.exchange("b", "ok", "sealed")]
    assert window_of(keeper, rest) == request + rest
    assert keeper.export("c") == [*request, thought, *rest]


def test_a_program_stays_or_goes_with_the_calls_that_it_made(keeper):
    dialect = Responses()
    program = {"type": "program", "call_id": "p", "code": "a(); b()"}
    output = {"type": "program_output", "call_id": "p", "result": "done"}
    messages = [*dialect.user("Go."), program, *dialect.work("a", "b"), output]
    assert window_of(keeper, [*messages, *dialect.step("Done.")], BARE)[:-1] == messages


def test_a_remote_mcp_tool_is_named_when_its_result_leaves(keeper):
    dialect = Responses()
    ran = {"type": "mcp_call", "id": "m", "name": "stock", "arguments": "{}", "output": LONG}
    window_of(keeper, [*dialect.user("Go."), ran, *dialect.user("And?")], BARE)
    assert keeper.list_dropped_tools("c").tools == ["stock"]


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"role": "user", "content": [{"text": "Go."}]}, 'must have a "type"'),
        ({"type": "human", "content": "Go."}, "LangChain"),
        ({"parts": [{"functionCall": {"name": "a"}}]}, "belongs in a content"),
    ],
)
def test_a_message_in_no_providers_format_is_refused(keeper, message, cause):
    with pytest.raises(InputError, match=cause):
        keeper.append_messages("c", [message])
