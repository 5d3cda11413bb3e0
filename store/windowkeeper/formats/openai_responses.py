"""OpenAI Responses: the `input` array, where each call, output and reasoning is an item."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from windowkeeper.formats import base, media
from windowkeeper.formats.base import Block, Format, Kind, Message, Part

ROLES: dict[str, Kind] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "reply",
}
OWN_BLOCKS = {"input_text", "output_text", "input_image", "input_file"}
TEXT_OUTPUTS = {
    "function_call_output",
    "custom_tool_call_output",
    "local_shell_call_output",
    "apply_patch_call_output",
}
# The API refuses these without an output. Of a kind that is new to us, we cannot say.
ANSWERED_CALLS = {
    "apply_patch_call",
    "computer_call",
    "local_shell_call",
    "shell_call",
    "tool_search_call",
}
PINNED = {"compaction", "item_reference", "mcp_list_tools"}
SETTINGS = ("additional_tools", "configuration_update")  # they hold for all later steps
HOSTED = {"program", "program_output", "clock_call", "clock_call_output"}


class OpenAIResponses(Format):
    name = "openai-responses"
    text_type = "input_text"
    messages_key = "input"
    preamble_keys = ("tools", "instructions")
    thinking_needs_output = True
    results_follow_calls = False

    def claims(self, message: Message) -> bool:
        blocks = base.block_types(message)
        if "role" not in message:
            return "type" in message
        return (
            "phase" in message
            or message.get("type") in SETTINGS
            or not OWN_BLOCKS.isdisjoint(blocks)
        )

    def read(self, message: Message) -> list[Part]:
        if message.get("type") not in (None, "message"):
            return [_item(message, base.field(message, "type", str))]
        if "id" in message and message.keys() <= {"id", "type"}:
            return [_item(message, "item_reference")]
        kind = base.role_kind(message, ROLES)
        parts = [_block(block, kind) for block in base.content_blocks(message)]
        # An empty reply is still the item that its reasoning led to.
        return parts or ([Part(kind)] if kind == "reply" else [])

    def rewrite(self, message: Message, index: int, text: str, keep_media: bool) -> Message:
        block = {"type": "input_text", "text": text}
        if message.get("role") == "user":
            return self.in_place_of(message, index, block)
        if message["type"] == "shell_call_output":
            # Every command keeps its outcome, and the first carries the text of them all.
            first, *rest = ({**run, "stdout": "", "stderr": ""} for run in message["output"])
            return {**message, "output": [{**first, "stdout": text}, *rest]}
        output = base.rewritten_content(message["output"], block, keep_media, _block)
        return {**message, "output": output}

    def no_result(self, message: Message, call: Part, text: str) -> Message | None:
        answers: dict[str, Message] = {
            "function_call": {"output": text},
            "custom_tool_call": {"output": text},
            "apply_patch_call": {"output": text, "status": "failed"},
        }
        if (answer := answers.get(message["type"])) is None:
            return None
        return {"type": f"{message['type']}_output", "call_id": call.call_id, **answer}

    def prompt_tokens(self, usage: Mapping[str, Any]) -> int | None:
        return base.whole_number(usage, "input_tokens")

    def tool_definition(self, name: str, description: str, schema: Block) -> Block:
        definition = {"name": name, "description": description, "parameters": schema}
        return {"type": "function", **definition, "strict": False}


def _item(item: Message, kind: str) -> Part:
    name, call_id = base.optional_text(item, "name"), base.optional_text(item, "call_id")
    match item:
        case {"type": "reasoning"}:
            notes = [key for key in ("summary", "content") if item.get(key)]
            text = "\n".join(str(b.get("text", "")) for k in notes for b in base.objects(item, k))
            sealed = base.sealed_tokens(item.get("encrypted_content"))
            return Part("thinking", text, unseen_tokens=max(0, sealed - len(text) // 4))
        case {"type": "function_call" | "custom_tool_call"}:
            text = base.field(item, "arguments" if kind == "function_call" else "input", str)
            name = base.field(item, "name", str) or None
            return Part("call", text, name, call_id, may_wait=bool(item.get("async")))
        case {"type": "mcp_approval_request", "id": str(request)}:
            return base.opaque("call", item, name=name, call_id=request, may_wait=True)
        case {"type": "mcp_approval_response", "approval_request_id": str(request)}:
            return base.opaque("result", item, call_id=request)
        case {"type": "mcp_call", "approval_request_id": str(request)} | {
            "type": "mcp_call",
            "id": str(request),
        }:
            return base.opaque("result", item, name=name, call_id=request, hosted=True)
        case {"type": "image_generation_call", "result": str(data)}:
            return Part("reply", media=(media.embedded("openai", "image/png", data),))
    hosted = kind in HOSTED or item.get("execution") == "server"
    if kind.endswith("_output") and (call_id or kind in TEXT_OUTPUTS):
        output = _output(item, name, call_id or base.optional_text(item, "id"))
        return replace(output, hosted=hosted)
    if call_id:
        name = name or kind.removesuffix("_call")
        facts = {"hosted": hosted, "may_wait": hosted or kind not in ANSWERED_CALLS}
        return base.opaque("call", item, name=name, call_id=call_id, **facts)
    return base.opaque("system" if kind in SETTINGS else "reply", item, pinned=kind in PINNED)


def _output(item: Message, name: str | None, call_id: str | None) -> Part:
    match item:
        case {"type": "computer_call_output", "output": dict(screenshot)}:
            shot = _block({**screenshot, "type": "input_image"})
            return Part("result", shot.text, name, call_id, shot.media)
        case {"type": "shell_call_output", "output": [_, *_]}:
            runs = base.objects(item, "output")
            streams = [
                str(run[key]) for run in runs for key in ("stdout", "stderr") if run.get(key)
            ]
            return Part("result", "\n".join(streams), name, call_id, editable=True)
        case {"type": "apply_patch_call_output"} if item.get("output") is None:
            pass
        case {"type": kind} if kind in TEXT_OUTPUTS:
            inner = [_block(block) for block in base.content_blocks(item, "output")]
            return base.result_of(inner, name=name, call_id=call_id)
    return base.opaque("result", item, name=name, call_id=call_id)


def _block(block: Block, kind: Kind = "result") -> Part:
    match block:
        case {"type": "input_text" | "output_text" | "text"}:
            return base.text_part(kind, base.field(block, "text", str))
        case {"type": "input_image"}:
            link = str(block.get("image_url") or block.get("file_id"))
            item = media.linked("openai", "image", link, str(block.get("detail")))
        case {"type": "input_audio", "audio_url": str(link)}:
            item = media.linked("openai", "audio", link)
        case {"type": "input_file", "file_data": str(data)}:
            item = media.embedded("openai", "application/pdf", data)
        case {"type": "input_file"}:
            link = str(block.get("file_url") or block.get("file_id"))
            item = media.linked("openai", "application/pdf", link)
        case _:
            return base.opaque(kind, block)
    return Part(kind, media=(item,), editable=kind in ("user", "result"))
