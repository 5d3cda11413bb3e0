"""The four providers' APIs on loopback. They refuse what the real ones would."""

import json
from collections.abc import Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import httpx2

from support import providers
from support.loopback import in_background
from support.provider_replies import REPLIES

ENDPOINTS = {
    "/chat/completions": "openai-chat",
    "/responses": "openai-responses",
    "/v1/messages": "anthropic",
    ":generateContent": "gemini",
    ":streamGenerateContent": "gemini",
}


@dataclass
class Request:
    number: int  # from 0
    path: str
    format: str
    headers: Mapping
    body: dict

    @property
    def messages(self):
        given = next(
            self.body[key] for key in ("messages", "input", "contents") if key in self.body
        )
        return [{"role": "user", "content": given}] if isinstance(given, str) else given

    @property
    def tokens(self):
        """The provider's own count, which covers the system prompt and the tools."""
        return len(json.dumps(self.body)) * 9 // 20

    @property
    def streams(self):
        return self.body.get("stream") or ":streamGenerateContent" in self.path

    def faults(self):
        is_manual = (self.body.get("thinking") or {}).get("type") == "enabled"
        thinking = "manual" if is_manual else "prefix_checked"
        faults = providers.faults(self.format, self.messages, thinking)
        if self.format == "anthropic":
            extra = {key for message in self.messages for key in message} - {"role", "content"}
            faults += [f"{key}: extra inputs are not permitted" for key in extra]
        return faults


@dataclass
class Reply:
    text: str = ""
    calls: Sequence[tuple[str, dict | str]] = ()  # text is a call to one of Responses' custom tools
    status: int = 200
    finish_reason: str | None = None


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Upgrade"]:
            return self.refuse(426, "no WebSockets")
        if (page := self.server.pages.get(urlsplit(self.path).path)) is None:
            return self.refuse(404, "no such page")
        return self.answer(200, page)

    def do_POST(self):
        sent, path = self.rfile.read(int(self.headers["Content-Length"])), urlsplit(self.path).path
        format = next((name for end, name in ENDPOINTS.items() if path.endswith(end)), None)
        if format is None:
            return self.do_GET()
        body = httpx2.Response(200, headers=self.headers.items(), content=sent).json()  # unpacks it
        # Behind a Google login, Gemini's requests and replies each travel in an envelope.
        is_enveloped = "/v1internal:" in path
        body = body["request"] if is_enveloped else body
        request = Request(len(self.server.requests), self.path, format, self.headers, body)
        self.server.requests.append(request)
        faults = request.faults()
        if request.tokens > self.server.context:
            faults.append(f"the prompt is too long: {request.tokens} tokens")
        self.server.faults += faults
        reply = Reply("; ".join(faults), status=400) if faults else self.server.model(request)
        if reply.status != 200:
            return self.refuse(reply.status, reply.text)
        whole, events = REPLIES[format](request, reply)
        if is_enveloped:
            whole, events = {"response": whole}, [{"response": event} for event in events]
        return self.stream(events) if request.streams else self.answer(200, whole)

    def refuse(self, status, reason):
        self.answer(status, {"error": {"type": "invalid_request_error", "message": reason}})

    def answer(self, status, value):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    def stream(self, events):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            data = event if isinstance(event, str) else json.dumps(event)
            self.wfile.write(f"{name}data: {data}\n\n".encode())

    def log_message(self, *_):
        pass


@contextmanager
def provider_api(model, context=10**9):
    """Serves `model`, a function from a Request to a Reply.

    The server has `url`, `requests`, the `faults` that it found, and `pages`: JSON for other paths.
    """
    with in_background(ThreadingHTTPServer(("127.0.0.1", 0), Handler)) as server:
        server.model, server.context = model, context
        server.requests, server.faults, server.pages = [], [], {}
        yield server
