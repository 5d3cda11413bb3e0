"""OpenAI Chat Completions, and the servers that imitate it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from windowkeeper.formats import base, limits, media
from windowkeeper.formats.base import Block, Format, Kind, Message, Part

ROLES: dict[str, Kind] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "reply",
    "tool": "result",
    "function": "result",
}
OWN_KEYS = {"tool_calls", "tool_call_id", "function_call", "refusal", "audio"}
OWN_KEYS |= {"reasoning_content", "reasoning_details"}
OWN_BLOCKS = {"image_url", "file"}
THINKING_KEYS = ("reasoning_content", "reasoning")  # as compatible servers call it
# Gateways carry other providers' thinking, signatures and pictures in these, often more than once.
VENDOR_KEYS = (
    "reasoning_details",
    "thinking_blocks",
    "extra_content",
    "provider_specific_fields",
    "images",
)


class OpenAIChat(Format):
    name = "openai-chat"
    limits = limits.OPENAI
    preamble_keys = ("tools", "functions", "response_format")
    prompt_key = "prompt_tokens"
    joins_model_messages = False

    def claims(self, message: Message) -> bool:
        return (
            (message.get("role") in ("tool", "function") and "parts" not in message)
            or not OWN_KEYS.isdisjoint(message)
            or not OWN_BLOCKS.isdisjoint(base.block_types(message))
            or base.has_chunked_thinking(message)
        )

    def claims_request(self, request: Mapping[str, Any]) -> bool:
        first = request["messages"][0]
        opens_with_system = (
            isinstance(first, Mapping) and ROLES.get(str(first.get("role"))) == "system"
        )
        return opens_with_system or "function" in base.tool_keys(request)

    def read(self, message: Message) -> list[Part]:
        kind = base.role_kind(message, ROLES)
        if kind == "reply":
            return _step(message)
        parts = [_block(block, kind) for block in base.content_blocks(message)]
        if kind != "result":
            return parts
        name = base.optional_text(message, "name")
        call_id = base.optional_text(message, "tool_call_id")
        return [base.result_of(parts, name=name, call_id=call_id)]

    def rewrite(self, message: Message, index: int, text: str, keep_media: bool) -> Message:
        block = {"type": "text", "text": text}
        if message["role"] == "user":
            return self.in_place_of(message, index, block)
        content = base.rewritten_content(message["content"], block, keep_media, _block)
        return {**message, "content": content}

    def no_result(self, message: Message, call: Part, text: str) -> Message:
        if message.get("function_call") and not call.call_id:
            return {"role": "function", "name": call.name, "content": text}
        answered = {"tool_call_id": call.call_id} if call.call_id else {}
        return {"role": "tool", **answered, "content": text}

    def tool_definition(self, name: str, description: str, schema: Block) -> Block:
        function = {"name": name, "description": description, "parameters": schema}
        return {"type": "function", "function": function}


def _step(message: Message) -> list[Part]:
    # Models do return a null content with no calls. It has no parts, so it is never sent.
    silent = message.get("content") is None and len(message) > 1
    parts = [] if silent else [_block(block, "reply") for block in base.content_blocks(message)]
    thoughts = [text for key in THINKING_KEYS if isinstance(text := message.get(key), str) and text]
    parts += [Part("thinking", text) for text in thoughts[:1]]  # some servers send both
    parts += [
        base.opaque("reply", message[key]) for key in ("refusal", "audio") if message.get(key)
    ]
    if message.get("function_call"):
        parts.append(_call({"function": message["function_call"]}))
    if message.get("tool_calls") is not None:
        parts += map(_call, base.objects(message, "tool_calls"))
    if silent and all(part.kind == "thinking" for part in parts):
        return []
    holders = [message, *(message.get("tool_calls") or ())]
    if parts and (fields := [h[key] for h in holders for key in VENDOR_KEYS if h.get(key)]):
        parts[0] = _with_vendor_fields(parts[0], fields, thoughts)
    return parts


def _with_vendor_fields(part: Part, fields: list[Any], thoughts: list[str]) -> Part:
    """Counts each text in the fields once, unless it has been counted as a thought."""
    texts = [text for text in dict.fromkeys(_strings(fields)) if text not in thoughts]
    rest = base.opaque(part.kind, texts)
    unseen = part.unseen_tokens + rest.unseen_tokens + len(rest.text) // 4
    return replace(part, unseen_tokens=unseen, fixed_media=part.fixed_media + rest.fixed_media)


def _strings(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [text for item in items for text in _strings(item)]
    return [value] if isinstance(value, str) else []


def _call(call: Block) -> Part:
    call_id, kind = base.optional_text(call, "id"), call.get("type") or "function"
    if kind not in ("function", "custom"):
        return base.opaque("call", call, call_id=call_id)
    body = base.field(call, kind, dict)
    arguments = body.get("input" if kind == "custom" else "arguments", "")
    text = arguments if isinstance(arguments, str) else base.to_json(arguments)
    return Part("call", text, base.field(body, "name", str) or None, call_id)


def _block(block: Block, kind: Kind = "result") -> Part:
    match block:
        case {"type": "text"}:
            return base.text_part(kind, base.field(block, "text", str))
        case {"type": "image_url", "image_url": {"url": str(url)} as image}:
            item = media.linked("openai", "image", url, str(image.get("detail")))
        case {"type": "input_audio", "input_audio": {"data": str(data)} as sound}:
            item = media.embedded("openai", f"audio/{sound.get('format')}", data)
        case {"type": "file", "file": {"file_data": str(data)}}:
            item = media.embedded("openai", "application/pdf", data)
        case {"type": "file", "file": {"file_id": str(link)}}:
            item = media.linked("openai", "application/pdf", link)
        case _:
            return base.opaque(kind, block)
    return Part(kind, media=(item,), editable=kind in ("user", "result"))
