"""Token counts: exact o200k, from tables that ship in the wheel."""

from collections.abc import Sequence

import toktok

MESSAGE_OVERHEAD = 4
WORTH_A_BATCH = 100  # texts


def count_tokens(text: str) -> int:
    # `truncate` reports the whole count too, without the set-up that a batch costs.
    count: int = toktok.truncate(text, 0, "o200k_base")[1]
    return count


def count_each(texts: Sequence[str]) -> list[int]:
    if len(texts) < WORTH_A_BATCH:
        return list(map(count_tokens, texts))
    counts: list[int] = toktok.batch_count(texts, "o200k_base", threads=1)  # more cost more here
    return counts


def head(text: str, tokens: int) -> str:
    """The longest start of the text that has at most this many tokens."""
    start: str = toktok.truncate(text, tokens, "o200k_base")[0]
    return start
