"""Cutting a tool's result to size: which of its texts are cut, and what its schema must allow."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any, NamedTuple

Json = dict[str, Any]

MOST_FIELDS = 8  # in structured content that is cut in place
SMALLEST_SHARE = 400  # tokens; blocks that would get fewer are cut as one text
ESCAPES_MARGIN = 0.95  # an excerpt may be richer in escapes than the text that it is cut from
WORTH_A_LOOK = 1000  # bytes; a shorter result has too little to lose
_LONG_RUN, _CAPITAL = re.compile(rb"(?<![\w+/-])[\w+/-]{60,}"), re.compile(rb"[A-Z]")
_REDRAWING = re.compile(rb"\\(?:r(?!\\++n)|b\\++b|u001b\[\d*[ADFG])")
_NOTES = {"title", "description", "default", "examples", "$schema", "$comment"}
_OBJECT = {"type", "properties", "required", "additionalProperties"}


class Size(NamedTuple):
    tokens: float
    bytes: float

    def within(self, limit: Size) -> bool:
        return self.tokens <= limit.tokens and self.bytes <= limit.bytes

    def less(self, used: Size) -> Size:
        """The room that a text and the separator after it leave."""
        return Size(self.tokens - used.tokens - 1, self.bytes - used.bytes - 1)


Measure = Callable[[str], Size]
Shorten = Callable[[str, Size], str]


def may_be_unreadable(encoded: bytes) -> bool:
    """A quick look at some JSON, so that most small results pass without the library loading."""
    if len(encoded) <= WORTH_A_LOOK:
        return False
    runs = _LONG_RUN.findall(encoded)
    is_base64 = any(len(_CAPITAL.findall(run)) > len(run) / 5 for run in runs)
    return is_base64 or bool(_REDRAWING.search(encoded))


def can_stay(text: str, room: Size, measure: Measure) -> bool:
    from windowkeeper import has_unreadable

    return measure(text).within(room) and not has_unreadable(text)


def survives_cutting(schema: Any) -> bool:
    """Whether an output schema has only a few scalar fields, and takes any text in its strings."""
    if not isinstance(schema, dict) or not schema.keys() <= _NOTES | _OBJECT:
        return False
    fields = schema.get("properties")
    return (
        isinstance(fields, dict)
        and 0 < len(fields) <= MOST_FIELDS
        and all(name in fields for name in schema.get("required") or ())
        and all(map(_is_free_scalar, fields.values()))
    )


def _is_free_scalar(schema: Any) -> bool:
    match schema:
        case {"type": "number" | "integer" | "boolean" | "null"}:
            return True
        case {"type": "string", **rest}:
            return rest.keys() <= _NOTES
        case {"anyOf": list(choices), **rest}:
            return rest.keys() <= _NOTES and all(map(_is_free_scalar, choices))
    return False


def views(result: Json) -> tuple[str, str]:
    """The result's text and its structured content. A host shows its model one or the other."""
    structured = result.get("structuredContent")
    text = "\n".join(holder["text"] for holder in _text_holders(result.get("content") or []))
    return text, "" if structured is None else _compact(structured)


def cut(
    result: Json, fields: Collection[str] | None, limit: Size, measure: Measure, shorten: Shorten
) -> None:
    """Brings each view of the result within the limit, in place. What is unreadable leaves too.

    `fields` are those of the output schema, if the client was shown one.
    """
    blocks = result["content"] = result.get("content") or []
    as_json, structured = views(result)[1], result.get("structuredContent")
    if not can_stay(as_json, limit, measure):
        kept = _cuttable(structured, fields)
        if kept != structured and not _is_repeated(structured, blocks):
            blocks.append({"type": "text", "text": as_json})
        if kept is None:
            del result["structuredContent"]
        else:
            result["structuredContent"] = kept
            _cut_strings(kept, limit, measure, shorten)
    if not can_stay(views(result)[0], limit, measure):
        if len(_text_holders(blocks)) > max(1, limit.tokens // SMALLEST_SHARE):
            blocks = result["content"] = _joined(blocks)
        _share([(holder, "text") for holder in _text_holders(blocks)], limit, measure, shorten)


def _cut_strings(fields: Json, limit: Size, measure: Measure, shorten: Shorten) -> None:
    """A model is shown these as JSON, whose escapes cost tokens too."""

    def measure_quoted(text: str) -> Size:
        return Size(measure(_compact(text)).tokens, measure(text).bytes)

    def shorten_quoted(text: str, room: Size) -> str:
        scale = ESCAPES_MARGIN * measure(text).tokens / measure_quoted(text).tokens
        return shorten(text, Size(scale * room.tokens, room.bytes))

    names = [name for name, value in fields.items() if isinstance(value, str)]
    room = limit.less(measure(_compact(fields | dict.fromkeys(names, ""))))
    _share([(fields, name) for name in names], room, measure_quoted, shorten_quoted)


def _share(places: list[tuple[Json, str]], room: Size, measure: Measure, shorten: Shorten) -> None:
    """Gives the texts equal shares of the room. What a short one leaves goes to the longer ones."""
    places.sort(key=lambda place: len(place[0][place[1]]))
    for index, (holder, key) in enumerate(places):
        left = len(places) - index
        share = Size(room.tokens / left, room.bytes / left)
        if not can_stay(holder[key], share, measure):
            holder[key] = shorten(holder[key], share)
        room = room.less(measure(holder[key]))


def _cuttable(structured: Any, fields: Collection[str] | None) -> Json | None:
    """What can stay of structured content, once its strings are cut."""
    if not isinstance(structured, dict):
        return None
    if fields is not None:
        return {name: value for name, value in structured.items() if name in fields}
    is_flat = not any(isinstance(value, dict | list) for value in structured.values())
    return dict(structured) if is_flat and len(structured) <= MOST_FIELDS else None


def _is_repeated(structured: Any, blocks: list[Any]) -> bool:
    """Whether the blocks hold all of it: whole, unwrapped, or a list's items one by one."""
    said = [_parsed(holder["text"]) for holder in _text_holders(blocks)]
    forms = [structured]
    if isinstance(structured, dict) and len(structured) == 1:
        forms += structured.values()
    return any(form in said or form in (said, blocks) for form in forms)


def _parsed(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text


def _joined(blocks: list[Any]) -> list[Any]:
    """The blocks with all their text in one, which stands where the first of it stood."""
    lines: list[str] = []
    joined: list[Any] = []
    whole = {"type": "text"}
    for block in blocks:
        if (holder := _text_holder(block)) is None:
            joined.append(block)
            continue
        if not lines:
            joined.append(whole)
        lines += [holder["uri"], holder["text"]] if "uri" in holder else [holder["text"]]
    whole["text"] = "\n".join(lines)
    return joined


def _text_holders(blocks: list[Any]) -> list[Json]:
    return [holder for block in blocks if (holder := _text_holder(block))]


def _text_holder(block: Any) -> Json | None:
    """A text block itself, or the text resource that a block embeds."""
    holder = block.get("resource", block) if isinstance(block, dict) else None
    return holder if isinstance(holder, dict) and isinstance(holder.get("text"), str) else None


def _compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
