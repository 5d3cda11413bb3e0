"""The window at any model call is what that call was sent, whatever happened to the history."""

import pytest

from support import incident
from support.chat import assistant, lines, step, system, user
from support.dialects import DIALECTS
from windowkeeper import InputError, NotFoundError

ANTHROPIC = DIALECTS["anthropic"]


def send(keeper, history, budget_tokens=2500):
    prepared = keeper.prepare_request("c", {"messages": history}, budget_tokens=budget_tokens)
    return prepared.request["messages"]


def work(labels):
    return [message for label in labels for message in step("weigh", lines(label))]


def windows(keeper, names):
    return [keeper.get_window("c", call=name).messages for name in names]


def test_each_call_of_a_loop_that_appends(keeper):
    sent, _ = incident.run(keeper, "c", 12, budget_tokens=4000)
    assert windows(keeper, range(1, 14)) == sent


def test_each_request_with_the_system_prompt_that_it_had(keeper):
    history = [user("Go."), *work("abcdefg")]
    sent = [send(keeper, [system(f"It is 9:0{n}."), *history[: 1 + 2 * n]]) for n in range(8)]
    assert windows(keeper, range(1, 9)) == sent


def test_calls_outlive_a_slide_and_a_change_of_provider(keeper):
    steps = work("abcdef")
    sent = [send(keeper, [user("Go."), *steps[max(0, n - 6) : n]]) for n in range(0, 12, 2)]
    other = ANTHROPIC.user("Go.") + ANTHROPIC.work(*"abcdef")
    sent.append(send(keeper, other))
    assert windows(keeper, range(1, 8)) == sent


def test_an_abandoned_call_takes_a_letter(keeper):
    history = [user("Go."), *work("abcd")]
    first = [send(keeper, history[:end]) for end in range(1, 10, 2)]
    again = send(keeper, [*history[:5], user("No, stop.")])
    assert windows(keeper, [1, 2, "3a", 4, 5, 3]) == [*first, again]


def test_a_retry_and_an_appended_answer_are_no_new_call(keeper):
    history = [user("Go."), *work("abc")]
    send(keeper, history, 10**6)
    smaller = send(keeper, history, 1200)
    keeper.append_messages("c", [assistant("Done.")])
    assert windows(keeper, [4]) == [smaller]
    with pytest.raises(NotFoundError):
        keeper.get_window("c", call="4a")


def test_a_step_answered_the_system_prompt_that_its_batch_replaced(keeper):
    keeper.append_messages("c", [system("Early."), user("Go.")])
    keeper.append_messages("c", [system("Late."), user("Go."), assistant("Gone.")], at=0)
    assert windows(keeper, [1]) == [[system("Early."), user("Go.")]]


def test_no_window_is_made_up_for_a_step_that_came_with_its_history(keeper):
    keeper.append_messages("c", [user("Go."), *work("ab")])
    keeper.append_messages("c", work("cd"))
    with pytest.raises(NotFoundError, match="had the window of calls 3 to 4"):
        keeper.get_window("c", call=2)
    with pytest.raises(InputError, match="not both"):
        keeper.get_window("c", call=3, at=1)
