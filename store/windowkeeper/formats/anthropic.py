"""Anthropic Messages."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from windowkeeper.errors import InputError
from windowkeeper.formats import base, limits, media
from windowkeeper.formats.base import Block, Format, Kind, Message, Part

ROLES: dict[str, Kind] = {"user": "user", "assistant": "reply", "system": "system"}
OWN_BLOCKS = {"thinking", "redacted_thinking", "image", "document", "search_result", "compaction"}
# Later calls need the tools that these load, and the files that they upload.
PINNED = {
    "compaction",
    "container_upload",
    "mcp_tool_listing",
    "tool_addition",
    "tool_reference",
    "tool_removal",
}
# The other types of iteration are of a summariser's prompt, or an advisor's.
OWN_ITERATIONS = ("message", "fallback_message")
PROMPT_FIELDS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class Anthropic(Format):
    name = "anthropic"
    limits = limits.ANTHROPIC
    preamble_keys = ("tools", "system", "output_config.format", "output_format")
    opens_with_user = True
    results_share_message = True
    results_open_message = True
    signs_prefix = True
    skips_to_summary = True
    system_precedes_model = True

    def claims(self, message: Message) -> bool:
        kinds = base.block_types(message)
        if base.has_chunked_thinking(message):
            kinds.remove("thinking")
        return bool(message.keys() & {"output_config", "clear_at"}) or any(
            kind in OWN_BLOCKS or kind in PINNED or kind.endswith(("tool_use", "tool_result"))
            for kind in kinds
        )

    def claims_request(self, request: Mapping[str, Any]) -> bool:
        return bool(request.get("system")) or "input_schema" in base.tool_keys(request)

    def read(self, message: Message) -> list[Part]:
        kind = base.role_kind(message, ROLES)
        if kind == "system" and message.get("output_config") and not message.get("content"):
            return [base.opaque(kind, message["output_config"], is_setting=True)]
        parts = [_part(block, kind) for block in base.content_blocks(message)]
        if kind == "system" and (
            message.get("output_config") or PINNED & base.block_types(message)
        ):
            return [replace(part, pinned=True) for part in parts]
        if kind == "system" and message.get("clear_at") == "next_user_message":
            return [replace(part, clears=True) for part in parts]
        return parts

    def rewrite(self, message: Message, index: int, text: str, keep_media: bool) -> Message:
        old = base.content_blocks(message)[index]
        new: Block = {"type": "text", "text": text}
        if old["type"] == "tool_result":
            content = base.rewritten_content(old.get("content"), new, keep_media, _block)
            return self.with_block(message, index, {**old, "content": content})
        return self.in_place_of(message, index, new)

    def no_result(self, message: Message, call: Part, text: str) -> Message:
        result = {"type": "tool_result", "tool_use_id": call.call_id, "content": text}
        for block in base.content_blocks(message):
            if block.get("id") == call.call_id and block.get("toolset_name"):
                result["toolset_name"] = block["toolset_name"]
        return {"role": "user", "content": [result | {"is_error": True}]}

    def prompt_tokens(self, usage: Mapping[str, Any]) -> int | None:
        match usage:
            case {"iterations": [_, *_] as iterations}:
                entries = (entry for entry in reversed(iterations) if isinstance(entry, dict))
                own = (entry for entry in entries if entry.get("type", "message") in OWN_ITERATIONS)
                usage = next(own, usage)
            case {"server_tool_use": dict(uses)} if any(uses.values()):
                return 0  # it adds up the prompts of all the provider's own calls
        if super().prompt_tokens(usage) is None:
            return None
        return sum(base.whole_number(usage, key) or 0 for key in PROMPT_FIELDS)

    def shown_tools(self, tools: list[Block]) -> list[Block]:
        return [tool for tool in tools if not tool.get("defer_loading")]

    def loaded_tools(self, message: Message, index: int) -> list[str]:
        return list(_references(base.content_blocks(message)[index]))

    def tool_definition(self, name: str, description: str, schema: Block) -> Block:
        return {"name": name, "description": description, "input_schema": schema}


def _part(block: Block, kind: Kind) -> Part:
    block_type = block["type"]
    needs = {"tool_use": "reply", "tool_result": "user"}.get(block_type, kind)
    if needs != kind:
        role = "an assistant" if needs == "reply" else "a user"
        raise InputError(f"a {block_type} block belongs in {role} message")
    if block_type == "tool_result":
        inner = [] if block.get("content") is None else base.content_blocks(block)
        call_id = base.optional_text(block, "tool_use_id")
        running = block.get("status") == "running"
        facts = {"call_id": call_id, "running": running, "is_error": bool(block.get("is_error"))}
        return base.result_of([_block(b) for b in inner], **facts)
    if kind == "reply" and block_type.endswith("tool_use"):
        name, call_id = base.field(block, "name", str), base.optional_text(block, "id")
        arguments = base.to_json(block.get("input", {}))
        return Part("call", arguments, name or None, call_id, hosted=block_type != "tool_use")
    if kind == "reply" and block_type.endswith("_tool_result"):
        call_id = base.optional_text(block, "tool_use_id")
        content = block.get("content")
        loads_tools = isinstance(content, dict) and bool(content.get("tool_references"))
        return base.opaque("result", content, call_id=call_id, hosted=True, pinned=loads_tools)
    if kind == "reply" and block_type in ("thinking", "redacted_thinking"):
        text = base.optional_text(block, "thinking") or ""
        sealed = base.sealed_tokens(block.get("signature") or block.get("data"))
        return Part("thinking", text, unseen_tokens=max(0, sealed - len(text) // 4))
    if block_type == "text" and not base.field(block, "text", str).strip():
        return Part("blank")  # the API refuses these, though its own replies have them
    if block_type == "text" and block.get("citations"):
        return replace(_block(block, kind), cites=True)
    if block_type == "compaction" and block.get("content"):  # one without any has failed
        return replace(_block(block, kind), replaces_earlier=True)
    return _block(block, kind)


def _block(block: Block, kind: Kind = "result") -> Part:
    mime = "image" if block.get("type") == "image" else "application/pdf"
    match block:
        case {"type": "text"}:
            return base.text_part(kind, base.field(block, "text", str))
        case {"type": "document" | "search_result"} if kind == "result" and (text := _text(block)):
            return Part(kind, text, editable=not _is_citable(block))
        case {"type": "image" | "document", "source": {"type": "base64", "data": str(data)} as s}:
            item = media.embedded("anthropic", str(s.get("media_type", mime)), data)
        case {"type": "image" | "document", "source": {"url": str(link)} | {"file_id": str(link)}}:
            item = media.linked("anthropic", mime, link)
        case _:
            return base.opaque(kind, block, pinned=block["type"] in PINNED)
    editable = kind in ("user", "result") and not _is_citable(block)
    if kind == "result" and not editable:
        return Part(kind, unseen_tokens=item.tokens, fixed_media=(item,))
    return Part(kind, media=(item,), editable=editable)


def _text(block: Block) -> str | None:
    """A plain document or a search result, under its title and source."""
    match block:
        case {"source": {"type": "text", "data": str(body)}}:
            pass
        case {"content": list()}:
            body = "\n".join(_block(inner).text for inner in base.content_blocks(block))
        case _:
            return None
    labels = [block.get(key) for key in ("title", "source", "context")]
    return "\n".join([*(label for label in labels if isinstance(label, str)), body])


def _references(value: Any) -> Iterator[str]:
    match value:
        case {"type": "tool_reference"}:
            yield str(value.get("tool_name") or value.get("name"))
        case dict() if value.get("type") != "tool_removal":
            yield from _references(list(value.values()))
        case list():
            for item in value:
                yield from _references(item)


def _is_citable(block: Block) -> bool:
    """Later citations point into such a block by its index, so it is never replaced."""
    citations = block.get("citations")
    return isinstance(citations, dict) and bool(citations.get("enabled"))
