"""What each provider rejects. Written from the providers' rules, and imports nothing of ours."""

import base64
import hashlib
import json
import struct
from itertools import groupby, pairwise

THINKING = ("thinking", "redacted_thinking")
# Megabytes and images in one request.
LIMITS = {
    "openai-chat": (50, 1500),
    "openai-responses": (50, 1500),
    "anthropic": (32, 100),
    "gemini": (20, 3000),
}
# A provider knows these from the request's tools. Here, a tool's name says what it is.
DEFERRED = "deferred_"
COMPUTER_USE = {"click_at": {"url"}, "confirm_at": {"url", "safety_acknowledgement"}}


def faults(format, messages, thinking=None):
    """Why the provider would refuse to answer these messages.

    For Anthropic, `thinking` is "manual", or "prefix_checked" for signatures made by `sign`.
    """
    found = list(CHECKS[format](messages)) if messages else ["there are no messages"]
    try:
        sent = json.dumps(messages, ensure_ascii=False, default=_base64).encode()
        found += _limits(format, messages, len(sent))
    except UnicodeEncodeError:
        found.append("a lone surrogate")
    if format == "anthropic" and thinking:
        found += {"manual": _manual_thinking, "prefix_checked": _signatures}[thinking](messages)
    return found


def _base64(value):
    return base64.b64encode(value).decode() if isinstance(value, bytes) else repr(value)


def _objects(value):
    """Every object in some JSON, in the order of reading."""
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _objects(item)


def _limits(format, messages, size):
    megabytes, most = LIMITS[format]
    images = [
        block
        for block in _objects(messages)
        if block.get("type") in ("image", "image_url", "input_image", "computer_screenshot")
        or str(block.get("mimeType") or block.get("mime_type")).startswith("image/")
    ]
    if size > megabytes * 10**6:
        yield f"the request has {size} bytes"
    if len(images) > most:
        yield f"the request has {len(images)} images"
    for image in images if format == "anthropic" else ():
        data = image.get("source", {}).get("data", "")
        if data.startswith("iVBOR"):
            edge = max(struct.unpack(">II", base64.b64decode(data[:32])[16:]))
            if edge > (2000 if len(images) > 20 else 8000):
                yield f"one of {len(images)} images is {edge} pixels long"


def _chat(messages):
    waiting = []
    for i, message in enumerate(messages):
        role, content = message["role"], message.get("content")
        if role == "tool":
            if message.get("tool_call_id") not in waiting:
                yield f"{i}: a tool message answers no call in the message before it"
            else:
                waiting.remove(message.get("tool_call_id"))
            if not isinstance(content, str) and any(b["type"] != "text" for b in content):
                yield f"{i}: a tool message holds more than text"
            continue
        if waiting:
            yield f"{i}: {role} speaks before {waiting} are answered"
        calls = message.get("tool_calls") or []
        waiting = [call.get("id") for call in calls]
        if content in (None, []) and not calls:
            yield f"{i}: no content"
        for call in calls:
            try:
                json.loads(call.get("function", {}).get("arguments", "{}"))
            except ValueError:
                yield f"{i}: the arguments are not JSON"
    if waiting:
        yield f"{waiting} are never answered"


def _responses(items):
    waiting, detached, loaded = [], set(), set()
    items = list(map(_stored_item, items))
    for i, item in enumerate(items):
        kind, call_id = item.get("type", "message"), item.get("call_id")
        if kind == "tool_search_output":
            loaded |= {tool.get("name") for tool in item["tools"]}
        if kind == "function_call" and _is_unloaded(item.get("name", ""), loaded):
            yield f"{i}: a call of a tool that is not loaded"
        if kind == "compaction_trigger" and i + 1 < len(items):
            yield f"{i}: a compaction_trigger is not last"
        if kind.endswith("_output"):
            if call_id in waiting:
                waiting.remove(call_id)
            elif kind == "custom_tool_call_output" and call_id in map(_custom_call, items[:i]):
                pass  # such a call may have several
            elif call_id or not (item.get("name") or item.get("execution") == "server"):
                yield f"{i}: no call for this output"
            if kind == "computer_call_output" and not isinstance(item["output"], dict):
                yield f"{i}: a screenshot must be an object"
        elif call_id:
            waiting.append(call_id)
            detached |= {call_id} if item.get("async") else set()
        following = items[i + 1] if i + 1 < len(items) else {"role": "user"}
        if kind == "reasoning" and not _is_model_item(following):
            yield f"{i}: reasoning without the item that followed it"
        # The server knows which items were made together. Here, ids say so: rs_7 and fc_7_1.
        if step := _step_of(item) if kind == "function_call" else None:
            before = [it for it in items[:i] if it.get("id") == f"rs_{step}"]
            if not before:
                yield f"{i}: a call without its reasoning"
        if kind == "reasoning" and _step_of(following) not in (
            None,
            item.get("id", "")[len("rs_") :],
        ):
            yield f"{i}: reasoning before another step's item"
    if unanswered := set(waiting) - detached:
        yield f"no output for {unanswered}"


def _stored_item(item):
    """What the server has stored under a reference. Here, ids say so: fc_7 is the call 7."""
    if item.get("type") != "item_reference":
        return item
    prefix, _, call_id = item["id"].partition("_")
    return {
        "rs": {"type": "reasoning", "id": item["id"]},
        "msg": {"role": "assistant"},
        "fc": {"type": "function_call", "call_id": call_id},
        "fco": {"type": "function_call_output", "call_id": call_id},
    }.get(prefix, item)


def _custom_call(item):
    return item.get("type") == "custom_tool_call" and item["call_id"]


def _is_unloaded(tool, loaded):
    return tool.startswith(DEFERRED) and tool not in loaded


def _is_model_item(item):
    if "role" in item:
        return item["role"] == "assistant"
    return not item["type"].endswith(("_output", "agent_message", "compaction_trigger"))


def _step_of(item):
    words = item.get("id", "").split("_")
    return words[1] if len(words) == 3 and words[1].isdigit() else None


def blocks(message):
    content = message.get("content", []) if "output_config" in message else message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _anthropic(messages):
    # A change of effort alone may stand anywhere.
    messages = [
        message for message in messages if blocks(message) or "output_config" not in message
    ]
    if messages[0]["role"] != "user" and "compaction" not in _types(blocks(messages[0])):
        yield "the first message is not the user's"
    if messages[-1]["role"] == "assistant":
        yield "it ends on a prefill"
    for before, after in pairwise(messages):
        if after["role"] == "system" and before["role"] == "assistant":
            yield f"a system message follows {before['role']}"
        if before["role"] == "system" and after["role"] == "user":
            yield f"{after['role']} follows a system message"
    for i, message in enumerate(messages):
        if not blocks(message):
            yield f"{i}: no content"
        for block in _nested(blocks(message)):
            if block["type"] == "text" and not block["text"].strip():
                yield f"{i}: a blank text block"
    yield from _anthropic_pairs(messages)
    yield from _anthropic_tools(messages)
    yield from _citations(messages)
    marks = [
        b["cache_control"] for m in messages for b in _nested(blocks(m)) if "cache_control" in b
    ]
    if len(marks) > 4:
        yield f"{len(marks)} cache marks"
    if any(a.get("ttl") != "1h" and b.get("ttl") == "1h" for a, b in pairwise(marks)):
        yield "a one-hour mark after a five-minute mark"


def _types(content):
    return {block["type"] for block in content}


def _anthropic_tools(messages):
    loaded, toolsets = set(), {}
    for block in _objects([blocks(message) for message in messages]):
        match block:
            case {"type": "tool_reference", "tool_name": tool}:
                loaded.add(tool)
            case {"type": "tool_addition", "tool": {"name": tool}}:
                loaded.add(tool)
            case {"type": "tool_removal", "tool": {"name": tool}}:
                if _is_unloaded(tool, loaded):
                    yield f"{tool} is removed, but was not added"
                loaded.discard(tool)
            case {"type": "tool_use", "name": tool, "id": call_id}:
                toolsets[call_id] = block.get("toolset_name")
                if _is_unloaded(tool, loaded):
                    yield f"{tool} is called, but is not loaded"
            case {"type": "tool_result", "tool_use_id": call_id}:
                inner = block["content"] if isinstance(block.get("content"), list) else []
                if _types(inner) > {"tool_reference"}:
                    yield "a tool_reference shares its result"
                if block.get("toolset_name") != toolsets.get(call_id):
                    yield "a result does not name its call's toolset"


def sources(messages, kind):
    """The documents, or the search results, that a citation's index counts."""
    return [block for block in _objects(messages) if block.get("type") == kind]


def _citations(messages):
    for i, message in enumerate(messages):
        for block in blocks(message) if message["role"] == "assistant" else ():
            for citation in block.get("citations") or ():
                if not _cited(messages[: i + 1], citation):
                    yield f"{i}: a citation does not point at what it quotes"


def _cited(messages, citation):
    if citation["type"] == "web_search_result_location":
        return citation["url"] in [page["url"] for page in sources(messages, "web_search_result")]
    kind = "document" if "document_index" in citation else "search_result"
    index = citation[f"{kind}_index"]
    found = sources(messages, kind)[index : index + 1]
    if found and citation["type"] == "page_location":
        return citation["cited_text"].encode() in base64.b64decode(found[0]["source"]["data"])
    return citation["cited_text"] in json.dumps(found)


def reminders_shown(messages):
    """The system messages that are to be cleared, and that no user message has cleared yet."""
    last = max((i for i, message in enumerate(messages) if message["role"] == "user"), default=0)
    return [m for m in messages[last:] if m.get("clear_at") == "next_user_message"]


def _nested(content):
    for block in content:
        if block["type"] == "tool_result" and isinstance(block.get("content"), list):
            yield from block["content"]
        yield block


def _anthropic_pairs(messages):
    waiting, running, hosted = [], set(), set()
    for i, message in enumerate(messages):
        kinds = [block["type"] for block in blocks(message)]
        if message["role"] == "user":
            if kinds != sorted(kinds, key=lambda kind: kind != "tool_result"):
                yield f"{i}: text before a result"
            if hosted and set(kinds) != {"tool_result"}:
                yield f"{i}: more than results while {hosted} are unresolved"
        elif waiting:
            yield f"{i}: {waiting} are not answered in the next message"
            waiting = []
        for block in blocks(message):
            kind, call_id = block["type"], block.get("tool_use_id")
            if kind == "tool_use":
                waiting.append(block["id"])
            elif kind == "server_tool_use":
                hosted.add(block["id"])
            elif kind == "tool_result":
                if call_id not in [*waiting, *running]:
                    yield f"{i}: unexpected tool_use_id {call_id}"
                waiting = [other for other in waiting if other != call_id]
                (running.add if block.get("status") == "running" else running.discard)(call_id)
            elif kind.endswith("_tool_result"):
                if call_id not in hosted:
                    yield f"{i}: a server result without its call"
                hosted.discard(call_id)
        if message["role"] == "user" and waiting:
            yield f"{i}: {waiting} are not answered in the next message"
            waiting = []


def _manual_thinking(messages):
    first_step = None
    for message in messages:
        kinds = [block["type"] for block in blocks(message)]
        if message["role"] == "user" and "tool_result" not in kinds:
            first_step = None
        elif message["role"] == "assistant":
            first_step = first_step or kinds
    if first_step and first_step[0] not in THINKING:
        yield f"the open turn begins with {first_step[0]}, not thinking"


def opens_a_turn(messages):
    """Whether the reply to these will be the first of a turn, which manual thinking must open."""
    last = next(message for message in reversed(messages) if message["role"] != "system")
    return all(block["type"] != "tool_result" for block in blocks(last))


def sign(messages, name):
    """A signature for thinking that follows these messages: it binds them, and the last thought."""
    thoughts = [b["signature"] for m in messages for b in blocks(m) if b["type"] == "thinking"]
    return f"{name}.{thoughts[-1].split('.')[0] if thoughts else ''}.{_fingerprint(messages)}"


def _fingerprint(messages):
    said = [
        (message["role"], {key: value for key, value in block.items() if key != "cache_control"})
        for message in messages
        for block in blocks(message)
        if block["type"] not in THINKING
    ]
    turns = [list(turn) for _, turn in groupby(said, key=lambda pair: pair[0])]
    return hashlib.sha256(json.dumps(turns, sort_keys=True).encode()).hexdigest()[:16]


def _signatures(messages):
    last = None
    for i, message in enumerate(messages):
        for block in blocks(message):
            if block["type"] == "thinking":
                name, previous, fingerprint = block["signature"].split(".")
                if fingerprint != _fingerprint(messages[:i]):
                    yield f"{i}: the thinking is bound to a different conversation"
                if last not in (None, previous):
                    yield f"{i}: the thinking is not one unbroken run"
                last = name


def _gemini(contents):
    if contents[0]["role"] != "user" or contents[-1]["role"] != "user":
        yield "it must open and end with a user content"
    calls, before, unsigned = [], None, []
    for i, content in enumerate(contents):
        if content["role"] not in ("user", "model") or not content.get("parts"):
            yield f"{i}: a wrong role, or no parts"
        responses = _gemini_parts(content, "functionResponse", "function_response")
        if sorted(map(_identity, responses)) != sorted(map(_identity, calls)):
            yield f"{i}: {len(responses)} responses do not match {len(calls)} calls"
        if any(not isinstance(response["response"], dict) for response in responses):
            yield f"{i}: a response is not an object"
        for response in responses:
            yield from (f"{i}: {fault}" for fault in _gemini_response(response))
        calls = _gemini_parts(content, "functionCall", "function_call")
        if calls and before != "user":
            yield f"{i}: a call turn does not follow a user or response turn"
        if content["role"] == "user" and not responses:
            unsigned = []
        for part in content["parts"]:
            if part.get("functionCall") or part.get("function_call"):
                if not (part.get("thoughtSignature") or part.get("thought_signature")):
                    unsigned.append(i)
                break
        before = content["role"]
    if unsigned and "thoughtsignature" in repr(contents).lower().replace("_", ""):
        yield f"{unsigned}: a call of the current turn has no signature"


def _gemini_response(response):
    if missing := COMPUTER_USE.get(response["name"], set()).difference(response["response"]):
        yield f"computer use needs {sorted(missing)}"
    names = {o.get("displayName") or o.get("display_name") for o in _objects(response.get("parts"))}
    if any("$ref" in o and o["$ref"] not in names for o in _objects(response["response"])):
        yield "a $ref names no attached part"


def _gemini_parts(content, *keys):
    return [part[key] for part in content["parts"] for key in keys if part.get(key)]


def _identity(call_or_response):
    return call_or_response["name"], call_or_response.get("id") or ""


CHECKS = {
    "openai-chat": _chat,
    "openai-responses": _responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
}
