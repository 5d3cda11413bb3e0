"""`wrap` in front of real Node servers: its cost in time, and what it saves in tokens.

    bash .ci/tools/mcp-servers.sh && bash .ci/tools/browser.sh
    uv run python benchmarks/wrap.py [speed] [tokens] [soak]

`soak` reads memory from /proc, so it needs Linux.
"""

import json
import os
import pydoc
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import threading
import time
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median

import anyio
from mcp import Client, StdioServerParameters

from windowkeeper import count_tokens

TOOLS = Path(__file__).parents[1] / ".tools"
PROGRAMS = TOOLS / "mcp-servers/node_modules/.bin"
STDLIB = Path(sysconfig.get_path("stdlib"))
WRAP = [str(Path(sys.executable).with_name("windowkeeper")), "wrap"]
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}}
HELLO |= {"clientInfo": {"name": "benchmark", "version": "1"}}
ECHO = {"name": "echo", "arguments": {"message": "hello"}}
STARTS, ROUNDS, CALLS = 11, 20, 50


def node(program, *arguments):
    return [str(PROGRAMS / "node"), str(PROGRAMS / program), *map(str, arguments)]


@contextmanager
def bare_client(command, cwd=None):
    """A client that costs next to nothing, and so hides none of the proxy's cost."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=cwd, **pipes) as process:

        def ask(method, params):
            request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            process.stdin.write(json.dumps(request).encode() + b"\n")
            process.stdin.flush()
            while "method" in (reply := json.loads(process.stdout.readline())):
                continue
            assert not reply["result"].get("isError"), reply
            return reply["result"]

        ask("initialize", HELLO)
        ask.pid = process.pid
        yield ask


def timed(run, *arguments):
    start = time.perf_counter()
    run(*arguments)
    return time.perf_counter() - start


def compare(what, times, target):
    direct, wrapped = (median(series) * 1000 for series in times)
    print(f"{what:26} {direct:8.2f} ms direct {wrapped:8.2f} ms wrapped", end="")
    print(f"  {wrapped / direct:.2f}x (target {target}x)")


def speed():
    server = node("mcp-server-everything")
    commands = [server, [*WRAP, "--", *server]]
    times = [], []
    for _ in range(STARTS):
        for command, series in zip(commands, times, strict=True):
            start = time.perf_counter()
            with bare_client(command) as ask:
                ask("tools/list", {})
                series.append(time.perf_counter() - start)
    compare("start, to the tools listed", times, 1.35)

    with bare_client(commands[0]) as direct, bare_client(commands[1]) as wrapped:
        compare("small call, bare client", bare_calls(direct, wrapped), 1.5)
        for _ in range(4):  # Node compiles what it runs often, and the proxy's share grows
            bare_calls(direct, wrapped)
        compare("the same after 5,000 calls", bare_calls(direct, wrapped), 1.5)
    compare("small call, SDK client", anyio.run(sdk_calls, commands), 1.5)


def bare_calls(*clients):
    times = [], []
    for _ in range(ROUNDS):
        for ask, series in zip(clients, times, strict=True):
            series += [timed(ask, "tools/call", ECHO) for _ in range(CALLS)]
    return times


async def sdk_calls(commands):
    direct, wrapped = (Client(StdioServerParameters(command=c[0], args=c[1:])) for c in commands)
    times = [], []
    async with direct, wrapped:
        for _ in range(ROUNDS):
            for client, series in zip((direct, wrapped), times, strict=True):
                for _ in range(CALLS):
                    start = time.perf_counter()
                    await client.call_tool(**ECHO)
                    series.append(time.perf_counter() - start)
    return times


class Pages(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def tokens():
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "index.html").write_text(pydoc.html.page("tarfile", pydoc.html.document(tarfile)))
        (folder / "favicon.ico").touch()  # or a console error joins whichever reply it meets
        site = ThreadingHTTPServer(("127.0.0.1", 0), partial(Pages, directory=folder))
        threading.Thread(target=site.serve_forever, daemon=True).start()
        browser = ["--executable-path", TOOLS / "chromium", "--headless", "--isolated"]
        packages = TOOLS / "mcp-servers/node_modules/zod"
        work = {
            tuple(node("mcp-server-everything")): [ECHO.values()],
            tuple(node("mcp-server-filesystem", STDLIB, packages)): [
                ("read_text_file", {"path": str(STDLIB / "argparse.py")}),
                ("directory_tree", {"path": str(packages)}),
                ("search_files", {"path": str(packages), "pattern": "**/*.js"}),
            ],
            tuple(node("playwright-mcp", *browser, "--no-sandbox")): [
                ("browser_navigate", {"url": f"http://127.0.0.1:{site.server_port}/"}),
                ("browser_snapshot", {}),
            ],
        }
        for server, calls in work.items():
            sizes = [list(sizes_of(c, calls, folder)) for c in (server, [*WRAP, "--", *server])]
            print(Path(server[1]).name)
            for name, direct, wrapped in zip(["definitions", *dict(calls)], *sizes, strict=True):
                print(f"  {name:24} {direct:8,} tokens direct {wrapped:8,} wrapped")
        only = [f"--only=browser_{name}" for name in ("navigate", "snapshot", "click", "type")]
        (size,) = sizes_of([*WRAP, *only, "--", *server], [], folder)
        print(f"  definitions, with --only for four tools: {size:,}")


def sizes_of(command, calls, folder):
    with bare_client(command, folder) as ask:
        yield count_tokens(json.dumps(ask("tools/list", {})["tools"], separators=(",", ":")))
        for name, arguments in calls:
            blocks = ask("tools/call", {"name": name, "arguments": arguments})["content"]
            yield sum(count_tokens(block["text"]) for block in blocks)


def soak():
    call = {"name": "read_text_file", "arguments": {"path": str(STDLIB / "shlex.py")}}
    server = node("mcp-server-filesystem", STDLIB)
    with bare_client([*WRAP, "--max-tokens", "1000", "--", *server]) as ask:
        print(f"the first bulky result: {timed(ask, 'tools/call', call) * 1000:.0f} ms")
        for done in range(100, 1001, 100):
            typical = median(timed(ask, "tools/call", call) for _ in range(100)) * 1000
            pages = int(Path(f"/proc/{ask.pid}/statm").read_text().split()[1])
            memory = pages * os.sysconf("SC_PAGE_SIZE") / 2**20
            print(f"after {done:5} bulky results: {typical:6.1f} ms each, {memory:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["WINDOWKEEPER_HOME"] = home
        for part in sys.argv[1:] or ["speed", "tokens"]:
            {"speed": speed, "tokens": tokens, "soak": soak}[part]()
