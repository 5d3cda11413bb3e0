"""Files that programs write for themselves: an array of messages, or a request that has one."""

from __future__ import annotations

from typing import Any

from windowkeeper.errors import InputError, NoConversationError
from windowkeeper.transcripts.transcript import Transcript

BODY_FORMATS = {"messages": None, "input": "openai-responses", "contents": "gemini"}


def read(values: list[Any]) -> Transcript:
    match values:
        case [list(messages)] if not messages or any(map(_is_message, messages)):
            return Transcript(messages)
        case [{"input": str(text), "model": _} as body]:
            return _request(body, "input", [{"role": "user", "content": text}])
        case [dict(body)]:
            for key in BODY_FORMATS:
                if isinstance(body.get(key), list):
                    return _request(body, key, body[key])
        case [{"messages": list()}, _, *_]:
            raise InputError("it has a conversation on each line; save each in a file of its own")
    if _is_message(values[0]):
        return Transcript(values)  # a message on each line
    raise NoConversationError(
        "it holds no conversation; allowed: an array of messages, a request with one under "
        f"{', '.join(BODY_FORMATS)}, or a session of Claude Code, Codex or Gemini CLI"
    )


def _is_message(value: object) -> bool:
    return isinstance(value, dict) and bool(value.keys() & {"role", "parts", "call_id"})


def _request(body: dict[str, Any], key: str, messages: list[Any]) -> Transcript:
    format = BODY_FORMATS[key] or ("anthropic" if "system" in body else None)
    return Transcript(messages, format, body=body)
