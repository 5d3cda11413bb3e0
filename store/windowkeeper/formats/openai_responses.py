"""OpenAI Responses: the `input` array, where each call, output and reasoning is an item."""

from __future__ import annotations

from dataclasses import replace

from windowkeeper.formats import base, limits, media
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
PINNED = {"compaction", "compaction_summary", "context_compaction", "mcp_list_tools"}
SETTINGS = ("additional_tools", "configuration_update")  # they hold for all later steps
HOSTED = {"program", "program_output", "clock_call", "clock_call_output"}
HOSTED |= {"multi_agent_call", "multi_agent_call_output"}
# How the ids of stored items begin. A reference with any other id may be to a call.
REPLY_IDS = ("rs_", "msg_", "ws_", "fs_", "ci_", "ig_", "mcp_")
OUTPUT_IDS = ("fco_", "ctco_")


class OpenAIResponses(Format):
    name = "openai-responses"
    limits = limits.OPENAI
    text_type = "input_text"
    messages_key = "input"
    preamble_keys = ("tools", "instructions", "text.format.schema", "text_format")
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
            return [_reference(message)]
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
        caller = {"caller": message["caller"]} if message.get("caller") else {}
        return {"type": f"{message['type']}_output", "call_id": call.call_id, **answer, **caller}

    def shown_tools(self, tools: list[Block]) -> list[Block]:
        # The item that loads a tool has its definition, and is counted like any other.
        return list(map(_as_shown, tools))

    def tool_definition(self, name: str, description: str, schema: Block) -> Block:
        definition = {"name": name, "description": description, "parameters": schema}
        return {"type": "function", **definition, "strict": False}


def _as_shown(tool: Block) -> Block:
    """Of a deferred tool the model sees the name and description; in a namespace, not even that."""
    match tool:
        case {"defer_loading": True}:
            return {key: value for key, value in tool.items() if key != "parameters"}
        case {"type": "namespace", "tools": list(members)}:
            shown = [m for m in members if not (isinstance(m, dict) and m.get("defer_loading"))]
            return {**tool, "tools": shown}
    return tool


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
        case {"type": "item_reference"}:
            return _reference(item)
        case {"type": "agent_message"}:
            return base.opaque("reply", item, stands_alone=True)
        case {"type": "function_call_output"} if name and not call_id:
            return replace(_output(item, name, None), stands_alone=True, quotes_user=True)
        case {"type": "compaction_trigger"}:  # it must stay last, and is no part of a step
            return base.opaque("system", item)
    hosted = kind in HOSTED or item.get("execution") == "server"
    changes_tools = kind in ("tool_search_output", *SETTINGS) and bool(item.get("tools"))
    pinned = kind in PINNED or changes_tools
    if kind.endswith("_output") and (call_id or kind in TEXT_OUTPUTS):
        output = _output(item, name, call_id or base.optional_text(item, "id"))
        may_repeat = kind == "custom_tool_call_output"  # Codex sends a script's progress that way
        return replace(output, hosted=hosted, pinned=pinned, may_repeat=may_repeat)
    if call_id:
        name = name or kind.removesuffix("_call")
        facts = {"hosted": hosted, "may_wait": hosted or kind not in ANSWERED_CALLS}
        return base.opaque("call", item, name=name, call_id=call_id, **facts)
    return base.opaque("system" if kind in SETTINGS else "reply", item, pinned=pinned)


def _reference(item: Message) -> Part:
    """One that may be a call stays until an output shows that it was, since it may be anything."""
    stored_id = str(item.get("id"))
    if stored_id.startswith(REPLY_IDS):
        return base.opaque("reply", item, is_reference=True)
    if stored_id.startswith(OUTPUT_IDS):
        return base.opaque("result", item, is_reference=True)
    return base.opaque("call", item, is_reference=True, may_wait=True)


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
