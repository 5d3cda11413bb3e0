"""The rules that every excerpt must keep, checked apart from the code that writes them."""

import re

from support.chat import MARKER, step, user
from windowkeeper import Origin, count_tokens, lay_out, shorten

PATH = "/home/ada/.windowkeeper/12/17.txt"


def squeezed(text):
    return re.sub(r"\s+", "", text)


def assert_faithful(original, excerpt, path=PATH):
    """Verbatim and in order, no markers side by side, and spans over every line that was lost."""
    filed = lay_out(original)
    assert filed.replace("\n", "") == original.replace("\n", "")
    whole, at = squeezed(original), 0
    blocks = MARKER.split(excerpt)[::3]
    for block in blocks:
        at = whole.index(squeezed(block), at) + len(squeezed(block))
    assert all(block.strip("\n") or block.count("\n") > 1 for block in blocks[1:-1])
    lines, covered = filed.split("\n"), set()
    for what, where in MARKER.findall(excerpt):
        if where:
            first, _, last = where.removeprefix(f"{path}:").partition("-")
            span = range(int(first), int(last or first) + 1)
            assert 1 <= span[0] <= span[-1] <= len(lines)
            covered.update(span)
            if stated := re.fullmatch(r"(\d+) (?:duplicate )?lines?", what):
                assert int(stated[1]) == len(span)
    shown = squeezed("".join(blocks))
    assert [
        line for n, line in enumerate(lines, 1) if n not in covered and squeezed(line) not in shown
    ] == []


def excerpt_of(text, tokens=400, **options):
    excerpt = shorten(text, tokens, PATH, **options)
    assert count_tokens(excerpt) <= tokens < count_tokens(text)
    assert_faithful(text, excerpt)
    return excerpt


def in_window(keeper, text, tokens, tool, arguments):
    keeper.append_messages("c", [user("Have a look."), *step(tool, text, **arguments)])
    keeper.compact_window("c", budget_tokens=tokens)
    return keeper.get_window("c").messages[-1]["content"]


def behind_wrap(keeper, text, tokens, tool, arguments):
    return keeper.shorten_result("c", tool, arguments, text, tokens)


def in_plugin(keeper, text, tokens, tool, arguments):
    call = {"type": "tool_use", "id": "toolu_1", "name": tool, "input": arguments}
    result = {"type": "tool_result", "tool_use_id": "toolu_1", "content": text}
    messages = [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    limit = tokens if count_tokens(text) > tokens else None
    shorter = keeper.admit_result("c", messages, Origin("claude-code"), preview_tokens=limit)
    return shorter["content"][0]["content"] if shorter else text


def through(door, keeper, text, tokens, tool="bash", **arguments):
    """What a model is shown of a new result, by one of `DOORS`."""
    return door(keeper, text, tokens, tool, arguments or {"command": "./run"})


DOORS = [in_window, behind_wrap, in_plugin]
