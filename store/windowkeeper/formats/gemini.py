"""Gemini `contents`, in the REST API's camelCase or the Python SDK's snake_case."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from windowkeeper.errors import InputError
from windowkeeper.formats import base, limits, media
from windowkeeper.formats.base import Block, Format, Kind, Message, Part
from windowkeeper.tokens import count_tokens

ROLES: dict[str, Kind] = {"user": "user", "model": "reply", "tool": "user", "function": "user"}
CAMEL_CASE = {
    "function_call": "functionCall",
    "function_response": "functionResponse",
    "thought_signature": "thoughtSignature",
    "inline_data": "inlineData",
    "file_data": "fileData",
    "file_uri": "fileUri",
    "mime_type": "mimeType",
    "media_resolution": "mediaResolution",
    "prompt_token_count": "promptTokenCount",
}
SHORT_ERROR = 400  # characters up to which an error stays beside a shortened output
REQUIRED = ("url", "current_url", "safety_acknowledgement")  # of a response, by computer use
# Those of computer use's own actions whose names other tools are unlikely to have.
COMPUTER_ACTIONS = {"open_web_browser", "click_at", "hover_at", "type_text_at", "scroll_document"}
WRAPPING = 4  # tokens of the object around a text
NOTE = "note"  # the key for markers that are added to a response which stays whole


class Gemini(Format):
    name = "gemini"
    limits = limits.GEMINI
    messages_key = "contents"
    preamble_keys = (
        *("tools", "systemInstruction", "system_instruction"),
        *("responseSchema", "response_schema", "responseJsonSchema", "response_json_schema"),
    )
    prompt_key = "promptTokenCount"
    opens_with_user = True
    blocks_key = "parts"
    results_share_message = True

    def claims(self, message: Message) -> bool:
        return "parts" in message or message.get("role") == "model"

    def read(self, message: Message) -> list[Part]:
        kind = base.role_kind({"role": message.get("role") or "user"}, ROLES)
        if kind == "reply" and _camel(message).keys() == {"role"}:
            return []  # an empty reply, which the API gives but does not take
        return [_signed_part(_camel(part), kind) for part in base.objects(message, "parts")]

    def rewrite(self, message: Message, index: int, text: str, keep_media: bool) -> Message:
        old = message["parts"][index]
        key = next((k for k in ("functionResponse", "function_response") if old.get(k)), None)
        if key is None:
            return self.with_block(message, index, {"text": text})
        result = {k: v for k, v in old[key].items() if keep_media or k != "parts"}
        result["response"] = _rewritten(result.get("response") or {}, text, keep_media)
        return self.with_block(message, index, {**old, key: result})

    def no_result(self, message: Message, call: Part, text: str) -> Message:
        is_snake_case = any(part.get("function_call") for part in message["parts"])
        answered = {"id": call.call_id} if call.call_id else {}
        result = {"name": call.name, **answered, "response": {"error": text}}
        key = "function_response" if is_snake_case else "functionResponse"
        return {"role": "user", "parts": [{key: result}]}

    def preamble_fields(self, request: Mapping[str, Any]) -> list[Any]:
        # The Python SDK has them all in `config`, which may be an object of its own.
        keys = ("config", "generationConfig", "generation_config")
        config: Any = next(filter(None, map(request.get, keys)), {})
        if not isinstance(config, Mapping) and not hasattr(config, "model_dump"):
            raise InputError(f"the request's config must be an object, but it is {config!r:.60}")
        return super().preamble_fields({**dict(config), **request})

    def merge(self, first: Message, second: Message) -> Message:
        return {**first, "parts": first["parts"] + second["parts"]}

    def prompt_tokens(self, usage: Mapping[str, Any]) -> int | None:
        return super().prompt_tokens(_camel(usage))

    def tool_definition(self, name: str, description: str, schema: Block) -> Block:
        declaration = {"name": name, "description": description, "parametersJsonSchema": schema}
        return {"functionDeclarations": [declaration]}

    def reply_message(self, text: str) -> Message:
        return {"role": "model", "parts": [{"text": text}]}

    def user_message(self, text: str) -> Message:
        return {"role": "user", "parts": [{"text": text}]}


def _camel(holder: Mapping[str, Any]) -> Block:
    return {CAMEL_CASE.get(key, key): value for key, value in holder.items() if value is not None}


def _text_key(response: Block) -> str | None:
    """The key of a response that is just one text."""
    keys = list(response)
    return keys[0] if len(keys) == 1 and isinstance(response[keys[0]], str) else None


def _text_of(response: Block) -> str:
    key = _text_key(response)
    return base.to_json(response) if key is None else str(response[key])


def _rewritten(response: Block, text: str, keep_media: bool) -> Block:
    key, whole = _text_key(response), _text_of(response)
    if key and key not in REQUIRED:
        return {key: text}
    # A `$ref` names one of the attached parts, and is refused without it.
    may_stay = NOTE not in response and (keep_media or '"$ref"' not in whole)
    if may_stay and text.startswith(f"{whole}\n"):
        return {**response, NOTE: text.removeprefix(f"{whole}\n")}
    return {"output": text, **_lasting_fields(response)}


def _lasting_fields(response: Block) -> Block:
    """What stays beside a shortened output."""
    fields = {key: response[key] for key in REQUIRED if key in response}
    if "error" in response and _text_key(response) is None:
        is_short = len(base.to_json(response["error"])) <= SHORT_ERROR
        fields["error"] = response["error"] if is_short else "see output"
    return fields


def _signed_part(block: Block, kind: Kind) -> Part:
    sealed = base.sealed_tokens(block.pop("thoughtSignature", None))
    part = _part(block, kind)
    if not sealed:
        return part
    return replace(
        part, unseen_tokens=part.unseen_tokens + sealed, editable=False, is_plain_text=False
    )


def _part(block: Block, kind: Kind) -> Part:
    if "functionCall" in block:
        if kind != "reply":
            raise InputError('a functionCall belongs in a content whose "role" is "model"')
        call = base.field(block, "functionCall", dict)
        name, call_id = base.field(call, "name", str), base.optional_text(call, "id")
        arguments = base.to_json(call.get("args") or {})
        is_computer_use = name in COMPUTER_ACTIONS or '"safety_decision":' in arguments
        return Part("call", arguments, name or None, call_id, is_computer_use=is_computer_use)
    if "functionResponse" in block:
        return _result(_camel(base.field(block, "functionResponse", dict)))
    if "text" in block:
        thought = kind == "reply" and block.get("thought")
        return base.text_part("thinking" if thought else kind, base.field(block, "text", str))
    if item := _media(block):
        return Part(kind, media=(item,), editable=kind == "user")
    return base.opaque(kind, block)


def _result(result: Block) -> Part:
    response = base.field(result, "response", dict) if "response" in result else {}
    lasting = _lasting_fields(response)
    attached = base.objects(result, "parts") if "parts" in result else []
    return Part(
        "result",
        _text_of(response),
        base.optional_text(result, "name"),
        base.optional_text(result, "id"),
        tuple(item for part in attached if (item := _media(_camel(part)))),
        unseen_tokens=WRAPPING + (count_tokens(base.to_json(lasting)) if lasting else 0),
        editable=True,
        is_error=bool(response.get("error")),
        is_computer_use=bool(attached) and not response.keys().isdisjoint(REQUIRED),
    )


def _media(block: Block) -> media.Media | None:
    key = next((key for key in ("inlineData", "fileData") if key in block), None)
    if key is None:
        return None
    source = _camel(base.field(block, key, dict))
    mime, resolution = str(source.get("mimeType", "image")), block.get("mediaResolution")
    level = str(resolution.get("level")) if isinstance(resolution, dict) else ""
    if isinstance(data := source.get("data"), str | bytes):
        return media.embedded("gemini", mime, data, level)
    return media.linked("gemini", mime, str(source.get("fileUri")), level)
