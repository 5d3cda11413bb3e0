"""The provider formats, and which of them some messages are in."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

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
    if name is not None and name not in FORMATS:
        raise InputError(f"format is {name!r:.60}; allowed: {', '.join(FORMATS)}")
    return FORMATS[name or OpenAIChat.name]


def settle_format(name: str | None, messages: Iterable[Message]) -> str | None:
    """The format that these messages settle, given the one that is known so far."""
    format_named(name)
    for index, message in enumerate(messages):
        claimants = [format.name for format in FORMATS.values() if format.claims(message)]
        if claimants and name is None:
            name = claimants[0]
        elif claimants and name not in claimants and not _borrows_blocks(name, message):
            raise InputError(
                f"messages[{index}] is in the {claimants[0]} format, but the conversation is in "
                f"{name}"
            )
    return name


def _borrows_blocks(name: str | None, message: Message) -> bool:
    """Gateways take Anthropic's thinking and media blocks inside chat messages."""
    types = block_types(message)
    return name == OpenAIChat.name and bool(types) and types <= {"text", *anthropic.OWN_BLOCKS}


def prompt_tokens(name: str | None, usage: Mapping[str, Any]) -> int:
    for format in [FORMATS[name]] if name else FORMATS.values():
        if (tokens := format.prompt_tokens(usage)) is not None:
            return tokens
    raise InputError(
        f"usage has no prompt size as {name or 'any format'} reports it; "
        f"its keys are {', '.join(map(str, usage)) or 'none'}"
    )
