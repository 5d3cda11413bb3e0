"""Which paths are model calls, and in which format."""

from __future__ import annotations

import re

import httpx2

from windowkeeper.formats import FORMATS
from windowkeeper.formats.base import Format

# Only the end of a path is fixed: gateways and clouds put their own steps before it.
FORMAT_OF_PATH = {
    r"/chat/completions": "openai-chat",
    r"/responses": "openai-responses",
    r"^(?!.*/threads/).*/messages": "anthropic",
    r"/publishers/anthropic/models/(?!count-tokens)[^/]+:(?:streamR|r)awPredict": "anthropic",
    r":(?:streamG|g)enerateContent": "gemini",
}


def format_of(request: httpx2.Request) -> Format | None:
    path = request.url.path
    found = (name for end, name in FORMAT_OF_PATH.items() if re.search(rf"{end}/?$", path))
    return FORMATS.get(next(found, "")) if request.method == "POST" else None
