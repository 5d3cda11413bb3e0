"""Frameworks' own message shapes. They look like a provider's, and would be misread in silence."""

from __future__ import annotations

import re
from typing import Any

from windowkeeper.errors import InputError
from windowkeeper.formats.base import Message

ADVICE = (
    "give the messages as the framework sends them to the provider, which its HTTP client or "
    "fetch hook sees"
)
# A provider spells a type in snake_case, and has its own few words for calls and results.
_FOREIGN_TYPE = re.compile(
    r".*[-A-Z].*|(?:tool|function)_(?:call|response|return|invocation|call_result|result_block)"
)
_FOREIGN_KEYS = {"toolCallId", "toolCalls", "toolInvocations", "callId", "toolUse", "toolResult"}
_CONTENT_KEYS = {"content", "parts", "tool_calls", "type", "reasoning_details"}
_FOREIGN_ITEMS = {"human", "ai", "system", "tool"}  # LangChain's


def refuse_foreign(message: Message) -> None:
    if sign := _sign(message):
        raise InputError(
            f"it is in a framework's own shape, not a provider's (it has {sign}): {ADVICE}"
        )


def _sign(message: Message) -> str | None:
    kind = message.get("type")
    if "role" not in message and isinstance(kind, str) and kind in _FOREIGN_ITEMS:
        return f'"type": "{kind}", as LangChain\'s do; its convert_to_openai_messages is one way'
    if "role" in message and not message.keys() & _CONTENT_KEYS:
        return next(
            (f'"{key}" and no "content"' for key, v in message.items() if _objects(v)), None
        )
    blocks = _objects(message.get("content"))
    for holder in (message, *blocks):
        if keys := _FOREIGN_KEYS.intersection(holder):
            return f'"{min(keys)}"'
        is_item = holder is message and kind == "function_call"  # the Responses API's
        if not is_item and _FOREIGN_TYPE.fullmatch(str(holder.get("type") or "")):
            return f'"type": {holder["type"]!r:.40}'
    # Gemini tells its parts by their keys, and never by a field that names their kind.
    for part in _objects(message.get("parts")):
        if keys := {"type", "kind", "part_kind"}.intersection(part):
            return f'a part with "{min(keys)}"'
    return None


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
