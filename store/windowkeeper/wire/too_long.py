"""Recognising a provider's answer that the prompt is too long."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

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
        r"context limit: SIZE \+ \d+ (?:>|\\u003e) LIMIT",  # Anthropic, with the reply's tokens
        r"context length is LIMIT.*?(?:resulted in|requested|has) SIZE",  # OpenAI, vLLM
        r"limit of LIMIT tokens.*?resulted in SIZE",  # OpenAI
        r"token count \(SIZE\).*?allowed \(LIMIT\)",  # Gemini
        r'"n_prompt_tokens":\s*SIZE,\s*"n_ctx":\s*LIMIT',  # llama.cpp
    )
]
UNKNOWN_SHARE = 0.6
HEADROOM = 0.85  # for the reply, and for a provider that counts otherwise than we do
LEAST_ROOM = 0.1  # of the model's limit; if the reply leaves less, the prompt is not the fault
_REPLY_LIMITS = ("max_completion_tokens", "max_tokens", "max_output_tokens")


def share_that_fits(status: int, refusal: str, request: Mapping[str, Any]) -> float | None:
    """Of the prompt that was refused. None if a shorter one would not help."""
    if status != 413 and not _SAYS_SO.search(refusal):
        return None
    reserved = _reserved_for_reply(refusal, request)
    for found in filter(None, (pattern.search(refusal) for pattern in _FIGURES)):
        size, limit = int(found["size"]), int(found["limit"])
        room = limit - reserved
        if room < LEAST_ROOM * limit:
            return None
        # Some providers state the prompt's tokens, and others their sum with the reply's.
        prompt = size - reserved if size > limit else size
        if 0 < room < prompt:
            return HEADROOM * room / prompt
    return UNKNOWN_SHARE


def _reserved_for_reply(refusal: str, request: Mapping[str, Any]) -> int:
    """A provider that counts the reply's tokens against its limit names them in its refusal."""
    asked = (request.get(name) for name in _REPLY_LIMITS)
    figures = re.findall(r"\d+", refusal)
    return next((n for n in asked if isinstance(n, int) and str(n) in figures), 0)
