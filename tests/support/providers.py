"""What each provider rejects. Written from the providers' rules, and imports nothing of ours."""

import hashlib
import json
from itertools import groupby, pairwise

THINKING = ("thinking", "redacted_thinking")


def faults(format, messages, thinking=None):
    """Why the provider would refuse to answer these messages.

    For Anthropic, `thinking` is "manual", or "prefix_checked" for signatures made by `sign`.
    """
    found = list(CHECKS[format](messages)) if messages else ["there are no messages"]
    try:
        json.dumps(messages, ensure_ascii=False, default=repr).encode()
    except UnicodeEncodeError:
        found.append("a lone surrogate")
    if format == "anthropic" and thinking:
        found += {"manual": _manual_thinking, "prefix_checked": _signatures}[thinking](messages)
    return found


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
    waiting, detached = [], set()
    for i, item in enumerate(items):
        kind, call_id = item.get("type", "message"), item.get("call_id")
        if kind.endswith("_output"):
            if call_id not in waiting:
                yield f"{i}: no call for this output"
            else:
                waiting.remove(call_id)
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
        if kind == "reasoning" and _step_of(following) not in (None, item["id"][len("rs_") :]):
            yield f"{i}: reasoning before another step's item"
    if unanswered := set(waiting) - detached:
        yield f"no output for {unanswered}"


def _is_model_item(item):
    if "role" in item:
        return item["role"] == "assistant"
    return not item["type"].endswith("_output")


def _step_of(item):
    words = item.get("id", "").split("_")
    return words[1] if len(words) == 3 and words[1].isdigit() else None


def blocks(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _anthropic(messages):
    if messages[0]["role"] != "user":
        yield "the first message is not the user's"
    if messages[-1]["role"] == "assistant":
        yield "it ends on a prefill"
    for before, after in pairwise(messages):
        if after["role"] == "system" and before["role"] != "user":
            yield f"a system message follows {before['role']}"
        if before["role"] == "system" and after["role"] != "assistant":
            yield f"{after['role']} follows a system message"
    for i, message in enumerate(messages):
        if not blocks(message):
            yield f"{i}: no content"
        for block in _nested(blocks(message)):
            if block["type"] == "text" and not block["text"].strip():
                yield f"{i}: a blank text block"
    yield from _anthropic_pairs(messages)
    marks = [
        b["cache_control"] for m in messages for b in _nested(blocks(m)) if "cache_control" in b
    ]
    if len(marks) > 4:
        yield f"{len(marks)} cache marks"
    if any(a.get("ttl") != "1h" and b.get("ttl") == "1h" for a, b in pairwise(marks)):
        yield "a one-hour mark after a five-minute mark"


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
