"""A model's reply as each provider sends it: whole, and as the events of a stream."""

import json
from base64 import b64encode
from itertools import count

from support import providers

THOUGHT = "Let me see."
_ids = count(1)


def _chat(request, reply):
    message = {"role": "assistant", "content": reply.text or None, "refusal": None}
    deltas = [dict(message)]
    for index, (name, arguments) in enumerate(reply.calls):
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"id": f"call_{next(_ids)}", "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(call)
        deltas.append({"tool_calls": [{"index": index, **call}]})
    reason = reply.finish_reason or ("tool_calls" if reply.calls else "stop")
    usage = {"prompt_tokens": request.tokens, "completion_tokens": 9}
    usage["total_tokens"] = request.tokens + 9
    head = {"id": f"chatcmpl-{next(_ids)}", "created": 0, "model": request.body["model"]}
    chunk = {**head, "object": "chat.completion.chunk"}
    events = [{**chunk, "choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    events.append({**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
    if (request.body.get("stream_options") or {}).get("include_usage"):
        events.append({**chunk, "choices": [], "usage": usage})
    choice = {"index": 0, "message": message, "finish_reason": reason}
    whole = {**head, "object": "chat.completion", "choices": [choice], "usage": usage}
    return whole, [*events, "[DONE]"]


def _responses(request, reply):
    step = next(_ids)
    output = [{"type": "reasoning", "id": f"rs_{step}", "summary": [], "encrypted_content": "c2Vl"}]
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        message = {"type": "message", "id": f"msg_{step}_0", "role": "assistant"}
        output.append({**message, "status": "completed", "content": content})
    output += [_call_item(f"{step}_{n}", *call) for n, call in enumerate(reply.calls, 1)]
    usage = {
        "input_tokens": request.tokens,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens": 9,
        "output_tokens_details": {"reasoning_tokens": 3},
        "total_tokens": request.tokens + 9,
    }
    head = {"id": f"resp_{step}", "object": "response", "created_at": 1}
    head["model"] = request.body["model"]
    whole = {**head, "status": "completed", "output": output, "usage": usage}
    events = [("created", {"response": {**head, "status": "in_progress", "output": []}})]
    for index, item in enumerate(output):
        place = {"output_index": index, "item_id": item["id"]}
        if item["type"] == "message":
            empty = {"content": []}
            deltas = [("output_text.delta", {**place, "content_index": 0, "delta": reply.text})]
        elif item["type"] == "function_call":
            empty = {"arguments": ""}
            deltas = [("function_call_arguments.delta", {**place, "delta": item["arguments"]})]
        else:
            empty, deltas = {}, []
        events += [("output_item.added", {"output_index": index, "item": item | empty}), *deltas]
        events.append(("output_item.done", {"output_index": index, "item": item}))
    events.append(("completed", {"response": whole}))
    return whole, [
        {"type": f"response.{name}", "sequence_number": number, **fields}
        for number, (name, fields) in enumerate(events)
    ]


def _call_item(number, name, arguments):
    """A name with a dot in it is that of a tool in a namespace."""
    namespace, _, name = name.rpartition(".")
    item = {"call_id": f"call_{number}", "name": name, "status": "completed"}
    if namespace:
        item["namespace"] = namespace
    if isinstance(arguments, str):
        return {"type": "custom_tool_call", "id": f"ctc_{number}", **item, "input": arguments}
    return {
        "type": "function_call",
        "id": f"fc_{number}",
        **item,
        "arguments": json.dumps(arguments),
    }


def _anthropic(request, reply):
    signature = providers.sign(request.messages, f"s{next(_ids)}")
    content = [{"type": "thinking", "thinking": THOUGHT, "signature": signature}]
    if reply.text:
        content.append({"type": "text", "text": reply.text})
    content += [
        {"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": name, "input": arguments}
        for name, arguments in reply.calls
    ]
    cached = request.tokens // 2
    usage = {"input_tokens": request.tokens - cached, "cache_read_input_tokens": cached}
    head = {"id": f"msg_{next(_ids)}", "type": "message", "role": "assistant"}
    head |= {"model": request.body["model"], "usage": {**usage, "output_tokens": 9}}
    end = {"stop_reason": "tool_use" if reply.calls else "end_turn"}
    events = [{"type": "message_start", "message": {**head, "content": []}}]
    for index, block in enumerate(content):
        empty, deltas = _deltas_of(block)
        events.append({"type": "content_block_start", "index": index, "content_block": empty})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events.append({"type": "message_delta", "delta": end, "usage": {"output_tokens": 9}})
    return {**head, "content": content, **end}, [*events, {"type": "message_stop"}]


def _deltas_of(block):
    """The block as it starts, and what fills it."""
    if block["type"] == "tool_use":
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        return {**block, "input": {}}, [delta]
    keys = [key for key in block if key != "type"]
    return block | dict.fromkeys(keys, ""), [{"type": f"{k}_delta", k: block[k]} for k in keys]


def _gemini(request, reply):
    parts = [{"text": reply.text}] if reply.text else []
    calls = [{"functionCall": {"name": name, "args": arguments}} for name, arguments in reply.calls]
    if calls:
        calls[0]["thoughtSignature"] = b64encode(f"step {next(_ids)}".encode()).decode()
    usage = {"promptTokenCount": request.tokens, "candidatesTokenCount": 9}
    candidate = {"content": {"role": "model", "parts": parts + calls}, "finishReason": "STOP"}
    whole = {
        "candidates": [{"index": 0, **candidate}],
        "usageMetadata": {**usage, "totalTokenCount": request.tokens + 9},
    }
    return whole, [whole]


REPLIES = {
    "openai-chat": _chat,
    "openai-responses": _responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
}
