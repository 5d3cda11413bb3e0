"""Which paths are model calls, and in which format."""

from __future__ import annotations

import re

# Only the end of a path is fixed: gateways and clouds put their own steps before it.
FORMAT_OF_PATH = {
    r"/chat/completions": "openai-chat",
    r"/responses": "openai-responses",
    r"^(?!.*/threads/).*/messages": "anthropic",
    r"/publishers/anthropic/models/(?!count-tokens)[^/]+:(?:streamR|r)awPredict": "anthropic",
    r":(?:streamG|g)enerateContent": "gemini",
}


def format_of(method: str, path: str) -> str | None:
    found = (name for end, name in FORMAT_OF_PATH.items() if re.search(rf"{end}/?$", path))
    return next(found, None) if method == "POST" else None
