"""A provider on loopback that keeps the bytes it is sent, and answers with the bytes it is told."""

import json
import threading
from collections.abc import Iterable, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.loopback import in_background

PATHS = {
    "openai-chat": "/v1/chat/completions",
    "openai-responses": "/v1/responses",
    "anthropic": "/v1/messages?beta=true",
    "gemini": "/v1beta/models/mock:streamGenerateContent?alt=sse",
}


@dataclass
class Received:
    method: str
    path: str
    headers: Mapping
    content: bytes

    @property
    def body(self):
        return json.loads(self.content)


@dataclass
class Answer:
    chunks: Iterable[bytes] = (b"{}",)
    status: int = 200
    headers: list = field(default_factory=list)


class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def answer(self):
        content = self.rfile.read(int(self.headers["Content-Length"] or 0))
        received = Received(self.command, self.path, self.headers, content)
        self.server.received.append(received)
        answer = self.server.model(received)
        self.send_response(answer.status)
        for name, value in [*answer.headers, ("Transfer-Encoding", "chunked")]:
            self.send_header(name, value)
        self.end_headers()
        for chunk in answer.chunks:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST = do_DELETE = answer

    def handle(self):
        with suppress(ConnectionError):
            return super().handle()
        self.server.hung_up.set()
        return None

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def serving():
    """The server has `url` and `received`. Its `model` makes an Answer of each Received."""
    with in_background(Server(("127.0.0.1", 0), Handler)) as server:
        server.model, server.received, server.hung_up = lambda _: Answer(), [], threading.Event()
        yield server
