"""A step over HTTP, against an empty SDK server that moves the same bytes in three calls.

    uv run python benchmarks/over_http.py

The empty server is stateless and answers in JSON, as ours does. It checks no token.
"""

import json
import logging
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress

import httpx2
import speed_inputs as inputs
import uvicorn
from anyio.from_thread import start_blocking_portal
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from speed import show_steps
from speed_doors import SERVER, Server

TOKEN = "benchmark"
EMPTY_SERVER = [sys.executable, __file__]


@contextmanager
def serving(command):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {TOKEN}"}, timeout=60)
    client = Client(streamable_http_client(f"http://127.0.0.1:{address[1]}/mcp", http_client=http))
    with (
        subprocess.Popen([*command, str(address[1])], stdin=subprocess.DEVNULL) as process,
        start_blocking_portal() as portal,
    ):
        try:
            while process.poll() is None:
                with suppress(ConnectionError), socket.create_connection(address):
                    break
                time.sleep(0.1)
            with portal.wrap_async_context_manager(client):
                yield Server(portal, client)
        finally:
            process.terminate()


def main():
    pairs = []
    with serving([*SERVER, "--http"]) as real, serving(EMPTY_SERVER) as empty:
        real.step("warm", [inputs.REQUEST], inputs.BUDGET)
        for size in (300, 3000, 10_000):
            for new in inputs.synthetic(60, size, seed=size):
                ours, replies = real.step(str(size), new, inputs.BUDGET)
                empty.call("prepare", texts=replies)
                theirs, _ = empty.step(str(size), new, inputs.BUDGET)
                pairs.append((json.loads(replies[1])["record"] is not None, ours, theirs))
    print("A step over HTTP / an empty SDK server")
    show_steps(pairs, None)


def serve_empty(port):
    from speed_empty_server import server

    app = server.streamable_http_app(stateless_http=True, json_response=True)
    uvicorn.run(app, port=port, log_level="warning")


if __name__ == "__main__":
    if sys.argv[1:]:
        logging.basicConfig(level="WARNING")  # or the SDK logs every request
        serve_empty(int(sys.argv[1]))
    else:
        with tempfile.TemporaryDirectory() as home:
            os.environ |= {"WINDOWKEEPER_HOME": home, "WINDOWKEEPER_TOKEN": TOKEN}
            main()
