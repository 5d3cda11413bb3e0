"""OpenAI's and Anthropic's APIs on loopback. They refuse what the real ones would."""

import json
import threading
from collections.abc import Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from support import providers

FORMATS = {"/v1/chat/completions": "openai-chat", "/v1/messages": "anthropic"}
_ids = count(1)


@dataclass
class Request:
    number: int  # from 0
    headers: Mapping
    body: dict

    @property
    def tokens(self):
        """The provider's own count, which covers the system prompt and the tools."""
        return len(json.dumps(self.body)) * 9 // 20


@dataclass
class Reply:
    text: str = ""
    calls: Sequence[tuple[str, dict]] = ()
    status: int = 200
    finish_reason: str | None = None


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request, format = Request(len(self.server.requests), self.headers, body), FORMATS[self.path]
        self.server.requests.append(request)
        faults = providers.faults(format, body["messages"], "prefix_checked")
        if format == "anthropic":
            extra = {key for message in body["messages"] for key in message} - {"role", "content"}
            faults += [f"{key}: extra inputs are not permitted" for key in extra]
        if request.tokens > self.server.context:
            faults.append(f"the prompt is too long: {request.tokens} tokens")
        reply = Reply("; ".join(faults), status=400) if faults else self.server.model(request)
        if reply.status != 200:
            answer = {"error": {"type": "invalid_request_error", "message": reply.text}}
        else:
            answer = (_message if format == "anthropic" else _completion)(request, reply)
        self.send_response(reply.status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


def _completion(request, reply):
    message = {"role": "assistant", "content": reply.text or None, "refusal": None}
    for name, arguments in reply.calls:
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"id": f"call_{next(_ids)}", "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(call)
    reason = reply.finish_reason or ("tool_calls" if reply.calls else "stop")
    usage = {"prompt_tokens": request.tokens, "completion_tokens": 9}
    return {
        "id": f"chatcmpl-{next(_ids)}",
        "object": "chat.completion",
        "created": 0,
        "model": request.body["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {**usage, "total_tokens": request.tokens + 9},
    }


def _message(request, reply):
    signature = providers.sign(request.body["messages"], f"s{next(_ids)}")
    content = [{"type": "thinking", "thinking": "Let me see.", "signature": signature}]
    content += [{"type": "text", "text": reply.text}] * bool(reply.text)
    content += [
        {"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": name, "input": arguments}
        for name, arguments in reply.calls
    ]
    cached = request.tokens // 2
    usage = {"input_tokens": request.tokens - cached, "cache_read_input_tokens": cached}
    return {
        "id": f"msg_{next(_ids)}",
        "type": "message",
        "role": "assistant",
        "model": request.body["model"],
        "content": content,
        "stop_reason": "tool_use" if reply.calls else "end_turn",
        "usage": {**usage, "output_tokens": 9},
    }


@contextmanager
def provider_api(model, context=10**9):
    """Serves `model`, a function from a Request to a Reply. The server has `url` and `requests`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.model, server.context, server.requests = model, context, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
