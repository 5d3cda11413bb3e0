"""Savings as labelled figures, for the terminal and the page alike."""

from __future__ import annotations

from collections.abc import Mapping

from windowkeeper import Savings, Stats, counted


def figures(savings: Savings) -> list[tuple[str, int]]:
    """Only the groups that have anything to say."""
    bills = {
        "model calls": savings.model_calls,
        "records": savings.records,
        "tokens sent": savings.sent_tokens,
        "tokens with no management": savings.unmanaged_tokens,
        "tokens cached again after edits": savings.cache_tokens_rewritten,
        "tokens read back": savings.read_back_tokens,
    }
    if savings.summarizer_tokens:
        bills["summariser's tokens"] = savings.summarizer_tokens
    bills |= {
        "bill": savings.bill,
        "bill with no management": savings.unmanaged_bill,
        "saved, net": savings.saved,
    }
    results = {
        "tokens of results behind wrap or hooks": savings.result_tokens,
        "tokens cut from them": savings.shortened_tokens,
    }
    groups = [(bills, savings.has_bill), (results, savings.result_tokens)]
    return [figure for group, has_any in groups if has_any for figure in group.items()]


def method(savings: Savings) -> list[str]:
    """How the figures were come by, in paragraphs."""
    results = (
        "Behind wrap or hooks, windowkeeper sees neither prompts nor read-backs. What it cut there "
        "is counted once, though each later call is spared it too, and is in no bill."
    )
    paragraphs = [(Stats.method, savings.has_bill), (results, savings.result_tokens)]
    return [text for text, applies in paragraphs if applies]


def not_counted(stats: Stats, unmanaged: Mapping[str, int]) -> list[str]:
    """What the figures leave out, in sentences."""
    sentences = []
    if stats.left_out:
        stored = counted(stats.left_out, "conversation")
        sentences.append(
            f"Not counted: {stored} that windowkeeper only stored or imported. "
            "`windowkeeper replay` shows what it would have saved on saved sessions."
        )
    if unmanaged:
        calls = counted(sum(unmanaged.values()), "model call")
        reasons = ", ".join(f"{reason}: {count:,}" for reason, count in unmanaged.items())
        sentences.append(f"Not counted: {calls} that the proxy could not manage ({reasons}).")
    return sentences
