"""A server's stdio as bytes, for what an SDK client would refuse to send."""

import json
import subprocess
from contextlib import contextmanager
from itertools import count

from support.stdio import COMMAND, Refused

CLIENT = {"name": "test", "version": "1"}


class Wire:
    def __init__(self, process):
        self.process, self._ids = process, count(1)

    def send(self, line):
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def exchange(self, line):
        self.send(line)
        return json.loads(self.process.stdout.readline().decode())

    def request(self, method, params):
        message = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}
        reply = self.exchange(json.dumps(message).encode())
        assert reply["id"] == message["id"]
        return reply

    def call(self, tool, /, **arguments):
        result = self.request("tools/call", {"name": tool, "arguments": arguments})["result"]
        (block,) = result["content"]
        if result.get("isError"):
            raise Refused(block["text"])
        return block["text"]


@contextmanager
def wired(**popen_options):
    """Runs `windowkeeper serve`, and checks that it ends cleanly when its input does."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "serve"], **pipes, **popen_options) as process:
        wire = Wire(process)
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": CLIENT}
        wire.request("initialize", hello)
        wire.send(b'{"jsonrpc":"2.0","method":"notifications/initialized"}')
        yield wire
        process.stdin.close()
        assert process.wait(30) == 0
