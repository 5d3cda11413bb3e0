"""Driving `windowkeeper wrap`, and the servers that it is tried on."""

import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from support.loopback import in_background
from support.stdio import COMMAND
from support.tools import installed

WRAP = [*COMMAND, "wrap"]
PUPPET = [sys.executable, str(Path(__file__).with_name("puppet.py"))]
SHOP = [sys.executable, str(Path(__file__).with_name("shop.py"))]
LOG = "".join(f"job {n} on node-{n * 7919 % 1000} took {n * 37 % 911} ms\n" for n in range(1500))


def npm_program(name):
    path = "mcp-servers/node_modules/.bin/"
    return [str(installed(path + program, "mcp-servers.sh")) for program in ("node", name)]


def text_result(*texts, **fields):
    return {"content": [{"type": "text", "text": text} for text in texts], **fields}


def original(excerpt):
    """The text of the one file that an excerpt's markers point at."""
    (path,) = set(re.findall(r"-> (\S+\.txt):\d", excerpt))
    return Path(path).read_bytes().decode()


class Lines:
    """A client that writes and reads raw lines."""

    def __init__(self, process):
        self.process, self.sent = process, 0

    def send(self, method, **params):
        self.sent += 1
        request = {"jsonrpc": "2.0", "id": self.sent, "method": method, "params": params}
        self.process.stdin.write(json.dumps(request).encode() + b"\n")
        self.process.stdin.flush()

    def receive(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, method, result, /, **params):
        """What reaches the client when the puppet gives this result."""
        self.send(method, _meta={"result": result}, **params)
        return self.receive()["result"]

    def call(self, result, tool="run", **arguments):
        return self.ask("tools/call", result, name=tool, arguments=arguments)

    def errors(self):
        return self.process.communicate(timeout=30)[1].decode()


@contextmanager
def wrapping(*options, server=PUPPET):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*WRAP, *options, "--", *server], **pipes) as process:
        watchdog = threading.Timer(60, process.kill)
        watchdog.start()
        try:
            yield Lines(process)
        finally:
            watchdog.cancel()
            process.kill()


@contextmanager
def connected(command, cwd=None, **options):
    """The SDK's client on a command, as a function that calls its methods by name."""
    env = {"WINDOWKEEPER_HOME": os.environ["WINDOWKEEPER_HOME"]}
    server = StdioServerParameters(command=command[0], args=command[1:], env=env, cwd=cwd)
    client = Client(server, read_timeout_seconds=60, **options)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        yield lambda method, *a, **k: portal.call(partial(getattr(client, method), *a, **k))


@contextmanager
def listening(handler):
    """Serves HTTP on loopback, and gives the address."""
    with in_background(ThreadingHTTPServer(("127.0.0.1", 0), handler)) as server:
        yield server.url


def serving_folder(folder):
    return listening(partial(SimpleHTTPRequestHandler, directory=folder))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def running(command, port):
    """Runs a server until it listens on this loopback port."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            while True:
                assert process.poll() is None
                with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            process.kill()
