"""After a cut, a file counts as seen again only once a tool for files has shown it."""

import pytest

from windowkeeper import Origin

PATH = "/shop/src/fees.py"


def step(tool, text, **arguments):
    call = f"id{len(text)}"
    use = {"type": "tool_use", "id": call, "name": tool, "input": arguments}
    result = {"type": "tool_result", "tool_use_id": call, "content": text}
    return [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]


@pytest.mark.parametrize(
    ("since", "must_read"),
    [
        (step("Read", "rate = 1", file_path=PATH), False),
        (step("Read", "rate = 1", file_path="/shop/docs/fees.py"), True),
        (step("Bash", "rate = 1", command=f"head -1 {PATH}"), True),
    ],
)
def test_a_glance_does_not_open_a_file_to_being_overwritten(keeper, since, must_read):
    source = "".join(f"rate_{n} = lookup({n})\n" for n in range(900))
    said = [{"role": "user", "content": "Go"}, *step("Read", source, file_path=PATH)]
    keeper.follow_window("c", [*said, *step("Bash", "", command="ls")], Origin("claude-code"))
    assert keeper.compact_followed("c", 1000) and keeper.must_read_again("c", PATH)
    keeper.append_messages("c", since)
    assert keeper.must_read_again("c", PATH) == must_read
