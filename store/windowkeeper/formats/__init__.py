"""The provider formats, and which of them some messages are in."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from windowkeeper.errors import InputError
from windowkeeper.formats import anthropic
from windowkeeper.formats.anthropic import Anthropic
from windowkeeper.formats.base import Format, Message, block_types
from windowkeeper.formats.gemini import Gemini
from windowkeeper.formats.openai_chat import OpenAIChat
from windowkeeper.formats.openai_responses import OpenAIResponses

FORMATS: dict[str, Format] = {
    format.name: format for format in (OpenAIChat(), Anthropic(), OpenAIResponses(), Gemini())
}


def format_named(name: str | None) -> Format:
    """Plain text messages, which leave the format open, read the same as Chat Completions."""
    if name is not None and name not in list(FORMATS):
        raise InputError(f"format is {name!r:.60}; allowed: {', '.join(FORMATS)}")
    return FORMATS[name or OpenAIChat.name]


class Claim(NamedTuple):
    """What one message says about its format."""

    formats: tuple[str, ...]  # those that alone have something in it
    suits_gateways: bool  # they take Anthropic's thinking and media blocks inside chat messages


def claim_of(message: Message) -> Claim:
    types = block_types(message)
    claimants = tuple(format.name for format in FORMATS.values() if format.claims(message))
    return Claim(claimants, bool(types) and types <= {"text", *anthropic.OWN_BLOCKS})


def fits_format(name: str, claim: Claim) -> bool:
    is_borrowed = name == OpenAIChat.name and claim.suits_gateways
    return not claim.formats or name in claim.formats or is_borrowed


def settle_format(name: str | None, claims: Sequence[Claim]) -> str | None:
    """The format that some messages settle, given the one that is known so far."""
    format_named(name)
    for claim in dict.fromkeys(claims):
        name = name or next(iter(claim.formats), None)
        if name and not fits_format(name, claim):
            raise InputError(
                f"messages[{claims.index(claim)}] is in the {claim.formats[0]} format, but the "
                f"conversation is in {name}"
            )
    return name


def prompt_tokens(name: str | None, usage: Mapping[str, Any]) -> int:
    for format in [FORMATS[name]] if name else FORMATS.values():
        if (tokens := format.prompt_tokens(usage)) is not None:
            return tokens
    raise InputError(
        f"usage has no prompt size as {name or 'any format'} reports it; "
        f"its keys are {', '.join(map(str, usage)) or 'none'}"
    )
