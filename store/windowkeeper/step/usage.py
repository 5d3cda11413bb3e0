"""A report of usage as a caller hands it over: the provider's own, or a framework's."""

from __future__ import annotations

from dataclasses import is_dataclass
from typing import Any

from windowkeeper.formats import FORMATS
from windowkeeper.step.intake import take_object

SDK_PROMPT_FIELDS = ("prompt_tokens", "input_tokens", "prompt_token_count")


def take_usage(given: object) -> dict[str, Any] | None:
    """The report on the latest call, or None if there is none."""
    if given is None or _lacks_prompt_size(given):
        return None
    usage = take_object(given, "usage", is_sdks=True)
    is_frameworks = is_dataclass(given) or usage.keys() & {"requests", "input_token_details"}
    if "input_tokens" not in usage or not is_frameworks:
        return usage
    # A framework calls the whole prompt `input_tokens` at any provider, and adds up a run's calls.
    match usage:
        case {"request_usage_entries": [*_, dict(last)]}:
            usage = last
        case {"requests": int(calls)} if calls > 1:
            return None
    return {format.prompt_key: usage.get("input_tokens") for format in FORMATS.values()}


def _lacks_prompt_size(given: object) -> bool:
    """An SDK's report from the middle of a stream has the field, but no value in it."""
    sizes = [getattr(given, name) for name in SDK_PROMPT_FIELDS if hasattr(given, name)]
    return bool(sizes) and all(size is None for size in sizes)
