"""What `compact` says of a window that stays too large."""

import pytest

from support.commands import run
from support.dialects import DIALECTS, png


@pytest.mark.parametrize(
    ("flags", "limit"),
    [
        ([], "the provider's limit on bytes or images"),
        (["--budget-tokens", "900000"], "the provider's limit on bytes or images"),
        (["--budget-tokens", "10"], "the budget of 10"),
    ],
)
def test_it_names_the_limit_that_is_still_exceeded(keeper, flags, limit):
    (request,) = DIALECTS["anthropic"].picture(png(8, 8), "Compare these.")
    request["content"] *= 110
    keeper.append_messages("c", [request], format="anthropic")
    window = ["--strategy", "sliding_window", "--keep-recent-turns", "1"]
    assert f"Still over {limit}. Held:" in run("compact", "c", *window, *flags).stdout
