"""Token counts: exact o200k, from tables that ship in the wheel."""

from collections.abc import Sequence

import toktok

MESSAGE_OVERHEAD = 4


def count_each(texts: Sequence[str]) -> list[int]:
    # One thread: starting more costs more than it saves on the batches that we count.
    counts: list[int] = toktok.batch_count(texts, "o200k_base", threads=1)
    return counts


def count_tokens(text: str) -> int:
    return count_each([text])[0] if text else 0


def head(text: str, tokens: int) -> str:
    """The longest start of the text that has at most this many tokens."""
    start: str = toktok.truncate(text, tokens, "o200k_base")[0]
    return start
