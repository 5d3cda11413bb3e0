"""What the speed benchmark drives and reads: the library, servers on stdio, and the clock."""

import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from windowkeeper import WindowKeeper

COMMAND = str(Path(sysconfig.get_path("scripts"), "windowkeeper"))
SERVER = [COMMAND, "serve"]
EMPTY_SERVER = [sys.executable, str(Path(__file__).with_name("speed_empty_server.py"))]


def timed(work, *arguments, **options):
    """The seconds that it took, and what it returned."""
    start = time.perf_counter()
    outcome = work(*arguments, **options)
    return time.perf_counter() - start, outcome


@contextmanager
def new_keeper():
    with tempfile.TemporaryDirectory(prefix="wk") as home, WindowKeeper(home) as keeper:
        yield keeper


def python_step(keeper, name, new, budget):
    """Returns whether the step edited the window, and the window."""
    keeper.append_messages(name, new)
    record = keeper.compact_window(name, budget_tokens=budget).record
    return record is not None, keeper.get_window(name).messages


def run(command, home=""):
    environment = {**os.environ, "WINDOWKEEPER_HOME": str(home)}
    subprocess.run(command, env=environment, check=True, capture_output=True)


class Server:
    """The SDK's client, on a server's stdio."""

    def __init__(self, portal, client):
        self._portal, self._client = portal, client

    def list_tools(self):
        return self._portal.call(self._client.list_tools)

    def call(self, tool, **arguments):
        return self._portal.call(self._call, tool, arguments)

    def step(self, name, new, budget):
        """The seconds that its three calls took, and their replies."""
        return self._portal.call(self._step, {"conversation": name}, new, budget)

    async def _step(self, named, new, budget):
        start = time.perf_counter()
        replies = [
            await self._call("append_messages", {**named, "messages": new}),
            await self._call("compact_window", {**named, "budget_tokens": budget}),
            await self._call("get_window", named),
        ]
        return time.perf_counter() - start, replies

    async def _call(self, tool, arguments):
        reply = await self._client.call_tool(tool, arguments)
        if reply.is_error:
            raise RuntimeError(reply.content[0].text)
        return reply.content[0].text


@contextmanager
def serving(command, home):
    environment = {"WINDOWKEEPER_HOME": str(home)}
    client = Client(StdioServerParameters(command=command[0], args=command[1:], env=environment))
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client) as opened:
        yield Server(portal, opened)


def peak_memory_of_child():
    """In bytes, of the one process that this one has running. Linux only."""
    tasks = Path("/proc/self/task").iterdir()
    (child,) = (pid for task in tasks for pid in (task / "children").read_text().split())
    status = Path(f"/proc/{child}/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])
