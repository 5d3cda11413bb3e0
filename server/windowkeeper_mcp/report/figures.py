"""Savings as labelled figures, for the terminal and the page alike."""

from __future__ import annotations

from windowkeeper import Savings


def figures(savings: Savings) -> list[tuple[str, int]]:
    always = {
        "model calls": savings.model_calls,
        "records": savings.records,
        "tokens sent": savings.sent_tokens,
        "tokens with no management": savings.unmanaged_tokens,
        "tokens cached again after edits": savings.cache_tokens_rewritten,
        "tokens read back": savings.read_back_tokens,
        "bill": savings.bill,
        "bill with no management": savings.unmanaged_bill,
        "saved, net": savings.saved,
    }
    if_any = {
        "summariser's tokens, in the bill": savings.summarizer_tokens,
        "tokens cut by wrap, in neither bill": savings.shortened_tokens,
    }
    return [*always.items(), *((label, value) for label, value in if_any.items() if value)]
