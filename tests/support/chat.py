"""Small conversations in the Chat Completions format."""

import json
import re
from itertools import count

MARKER = re.compile(r"\[\.\.\. ([^\n]*?)(?: -> ([^\n]*?))?\]")
NOTICE = re.compile(r"\n*\[\.\.\. (?:\d+ turn|turns,|you answered)[^\n]*\]\n*")
_ids = count(1)


def system(text):
    return {"role": "system", "content": text}


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def call(tool, call_id, **arguments):
    function = {"name": tool, "arguments": json.dumps(arguments)}
    calls = [{"id": call_id, "type": "function", "function": function}]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def result(call_id, text):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def step(tool, text, **arguments):
    call_id = f"call_{next(_ids)}"
    return [call(tool, call_id, **arguments), result(call_id, text)]


def lines(label, how_many=60):
    """Lines that all differ, of about 14 tokens each."""
    return "\n".join(
        f"{label} item {label}-{n:04} weighs {n * 37 % 991} kg" for n in range(how_many)
    )


def text_of(messages):
    return "\n".join(message.get("content") or "" for message in messages)


def without_notices(messages):
    """The messages less the notices that open or end them, and each of those that a gap joined."""
    plain = []
    for message in messages:
        content = message.get("content")
        if isinstance(content, list):
            blocks = [block for block in content if not NOTICE.fullmatch(block.get("text", ""))]
            plain.append({**message, "content": blocks})
        elif content:
            plain += [{**message, "content": text} for text in NOTICE.split(content) if text]
        else:
            plain.append(message)
    return plain


def notice_in(messages):
    (notice,) = NOTICE.findall(text_of(messages))
    return notice.strip()


def spans(text):
    """The places that the text's markers name."""
    return [where for _, where in MARKER.findall(text) if where]
