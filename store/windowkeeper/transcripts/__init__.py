"""Reading conversations from files, recognised by their content."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from windowkeeper.errors import InputError

BODY_KEYS = ("messages", "input", "contents")


@dataclass(frozen=True)
class Transcript:
    messages: list[Any]
    format: str | None = None
    body: dict[str, Any] | None = None  # the request that held the messages

    def with_messages(self, messages: list[Any]) -> object:
        """These messages, in the form that the file had."""
        if self.body is None:
            return messages
        return {**self.body, next(key for key in BODY_KEYS if key in self.body): messages}


def read_transcript(path: Path) -> Transcript:
    try:
        value = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path} cannot be read as JSON: {error}") from None
    if isinstance(value, list):
        return Transcript(value)
    key = next((key for key in BODY_KEYS if isinstance(value, dict) and key in value), None)
    if key is None or not isinstance(value[key], list):
        raise InputError(
            f"{path} is neither an array of messages nor a request with one under "
            f"{', '.join(BODY_KEYS)}"
        )
    format = "openai-responses" if key == "input" else "anthropic" if "system" in value else None
    return Transcript(value[key], format, value)
