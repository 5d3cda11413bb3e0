"""Recognising a provider's answer that the prompt is too long."""

from __future__ import annotations

import re

STATUSES = (400, 413, 422)
_SAYS_SO = re.compile(
    r"context_length_exceeded|exceed_context_size|request_too_large"
    r"|(?:prompt|input) (?:is )?too (?:long|large)|maximum (?:context|prompt|model) length"
    r"|exceeds? (?:the )?(?:model's |available |max )?context|input token count.{0,20} exceeds",
    re.IGNORECASE,
)
_FIGURES = [
    re.compile(pattern.replace("SIZE", r"(?P<size>\d+)").replace("LIMIT", r"(?P<limit>\d+)"))
    for pattern in (
        r"SIZE tokens (?:>|\\u003e) LIMIT",  # Anthropic
        r"context length is LIMIT.*?(?:resulted in|requested|has) SIZE",  # OpenAI, vLLM
        r"limit of LIMIT tokens.*?resulted in SIZE",  # OpenAI
        r"token count \(SIZE\).*?allowed \(LIMIT\)",  # Gemini
        r'"n_prompt_tokens":\s*SIZE,\s*"n_ctx":\s*LIMIT',  # llama.cpp
    )
]
UNKNOWN_SHARE = 0.6
HEADROOM = 0.85  # for the reply, and for a provider that counts otherwise than we do


def share_that_fits(status: int, reply: str) -> float | None:
    """Of the prompt that was refused. None if it was refused for another reason."""
    if status != 413 and not _SAYS_SO.search(reply):
        return None
    for found in filter(None, (pattern.search(reply) for pattern in _FIGURES)):
        if 0 < int(found["limit"]) < int(found["size"]):
            return HEADROOM * int(found["limit"]) / int(found["size"])
    return UNKNOWN_SHARE
