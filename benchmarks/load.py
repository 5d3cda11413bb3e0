"""`serve --http` under load: 50 tenants and 200 conversations, with erasures and kills at random.

    uv run python benchmarks/load.py [SECONDS]

A step is one `prepare_request` with the whole history. Every line of a conversation has a tag of
its own, by which the checks tell whose text a reply or a file holds. It exits with 1 if one fails.
"""

import json
import logging
import os
import random
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import speed_inputs as inputs
from load_eraser import Eraser
from speed_doors import SERVER, timed

from windowkeeper import NotFoundError
from windowkeeper_mcp.tenants import Tenants

TENANTS, EACH, CLIENTS = 50, 4, 8
SECONDS, FLOOR_SECONDS = 60, 8
BUDGET = 3000
ERASING, READING = 0.02, 0.2  # the shares of steps that are followed by one
KILLED_ERASURES = 0.3  # the share that run against a deadline, at which their process dies
UPTIME = (4, 16)  # seconds between a start and its kill
TAG = re.compile(r"tag-\d+-\d+-\d+-end")
MARKER = re.compile(r"-> (\S+/\d+\.txt)")
HEADERS = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}


class Server:
    def __init__(self, command):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address = probe.getsockname()
        self.command = [*command, str(self.address[1])]

    def start(self):
        self.process = subprocess.Popen(self.command, stderr=subprocess.DEVNULL)
        while self.process.poll() is None:
            with suppress(ConnectionError), closing(HTTPConnection(*self.address)) as probe:
                probe.request("GET", "/")
                return probe.getresponse()
            time.sleep(0.05)
        sys.exit(f"{self.command} did not start")

    def kill(self):
        self.process.kill()
        self.process.wait()


def call(connection, token, tool, **arguments):
    """The reply's text, and whether it is a refusal."""
    params = {"name": tool, "arguments": arguments}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    connection.request("POST", "/mcp", body, HEADERS | {"Authorization": f"Bearer {token}"})
    result = json.loads(connection.getresponse().read())["result"]
    return result["content"][0]["text"], result.get("isError", False)


class Chat:
    """One conversation, as its client remembers it. Every tenant uses the same ids."""

    def __init__(self, tenant, number, token, keeper):
        self.tenant, self.name, self.token, self.keeper = tenant, f"chat-{number}", token, keeper
        self.tags = (f"tag-{tenant}-{number}-{life}-end" for life in range(sys.maxsize))
        self.start_again()

    def start_again(self):
        self.tag, self.acknowledged = next(self.tags), 0
        self.history = [{"role": "user", "content": f"Watch the export for {self.tag}."}]

    def grow(self, chance):
        log = inputs.run_job(chance, chance.randint(300, 5000)).replace("\n", f" {self.tag}\n")
        self.history += inputs.step(f"call-{len(self.history)}", "run_job", log)

    def request(self):
        body = {"model": "any", "messages": self.history}
        return {"conversation": self.name, "request": body, "budget_tokens": BUDGET}

    def is_stored(self):
        """All that was acknowledged is there, and the step in flight is whole or absent."""
        stored = self.keeper.find_conversation(self.name) and self.keeper.export(self.name)
        return (stored or []) in (self.history[: self.acknowledged], self.history)


class Client:
    """Takes turns among its own conversations. Other clients share their tenants."""

    def __init__(self, chats, everyone, address, eraser):
        self.chats, self.everyone, self.eraser = chats, everyone, eraser
        self.connection = HTTPConnection(*address, timeout=60)
        self.chance = random.Random()
        self.counts, self.faults = Counter(), Counter()
        self.steps, self.interrupted, self.erasures = [], [], []  # seconds

    def run(self, deadline):
        with closing(self.connection):
            while time.monotonic() < deadline:
                chat = self.chance.choice(self.chats)
                reply = self.step(chat)
                if self.chance.random() < READING and (paths := MARKER.findall(reply)):
                    self.read_back(chat, self.chance.choice(paths))
                if self.chance.random() < ERASING:
                    self.erase(chat)

    def erase(self, chat):
        """One that is killed leaves the conversation whole or gone, and a retry finishes it."""
        if self.erasures and self.chance.random() < KILLED_ERASURES:
            deadline = self.chance.uniform(0, statistics.median(self.erasures))
            if self.eraser.is_killed(f"t{chat.tenant}", chat.name, deadline):
                self.counts["killed erasures"] += 1
                if chat.keeper.find_conversation(chat.name):
                    self.faults["lost"] += not chat.is_stored()
                with suppress(NotFoundError):  # it was killed just as it ended
                    chat.keeper.forget(chat.name)
        else:
            self.erasures.append(timed(chat.keeper.forget, chat.name)[0])
        self.counts["erasures"] += 1
        chat.start_again()

    def step(self, chat):
        chat.grow(self.chance)
        audits = self.counts["audits"]
        seconds, (reply, refused) = timed(self.call, chat.token, "prepare_request", chat.request())
        (self.steps if audits == self.counts["audits"] else self.interrupted).append(seconds)
        chat.acknowledged = len(chat.history)
        self.counts["reply bytes"] += len(reply)
        self.counts["cuts"] += not refused and json.loads(reply)["record"] is not None
        self.faults["refused"] += refused
        self.faults["crossed"] += not refused and set(TAG.findall(reply)) != {chat.tag}
        return reply

    def read_back(self, chat, path):
        """A marker gives its owner a result exactly, and gives another tenant nothing."""
        arguments = {"path": path}
        text, _ = self.call(chat.token, "read_elided", arguments)
        self.faults["lost"] += text not in [message["content"] for message in chat.history]
        stranger = self.chance.choice([c for c in self.everyone if c.tenant != chat.tenant])
        self.faults["crossed"] += not self.call(stranger.token, "read_elided", arguments)[1]
        self.counts["markers"] += 1

    def call(self, token, tool, arguments):
        while True:
            try:
                return call(self.connection, token, tool, **arguments)
            except (ConnectionError, HTTPException):
                self.connection.close()
                self.audit()  # first, since sending the history again would hide a loss
                self.reconnect()

    def reconnect(self):
        for _ in range(1200):
            with suppress(ConnectionError):
                return self.connection.connect()
            time.sleep(0.05)
        raise TimeoutError("the server did not come back")

    def audit(self):
        self.faults["lost"] += sum(not chat.is_stored() for chat in self.chats)
        self.counts["audits"] += len(self.chats)


def under_load(chats, seconds):
    """Returns the clients, the kills, and the seconds for which the server was up and in all."""
    with ExitStack() as stack:
        eraser = stack.enter_context(closing(Eraser()))
        server = Server([*SERVER, "--http"])
        server.start()
        stack.callback(server.kill)
        clients = [Client(chats[n::CLIENTS], chats, server.address, eraser) for n in range(CLIENTS)]
        start = time.monotonic()
        pool = stack.enter_context(ThreadPoolExecutor(CLIENTS))
        running = [pool.submit(client.run, start + seconds) for client in clients]
        restarts = []
        while time.monotonic() + (uptime := random.uniform(*UPTIME)) < start + seconds:
            time.sleep(uptime)
            server.kill()
            restarts.append(timed(server.start)[0])
        for one in running:
            one.result()
        elapsed = time.monotonic() - start
    return clients, len(restarts), elapsed - sum(restarts), elapsed


def faults_on_disk(home, chats):
    """Scans every file for text that was erased, and for another tenant's."""
    faults = Counter()
    for tenant in range(TENANTS):
        files = filter(Path.is_file, (home / "tenants" / f"t{tenant}").rglob("*"))
        found = {tag for file in files for tag in TAG.findall(file.read_text("latin-1"))}
        kept = {chat.tag for chat in chats if chat.tenant == tenant and chat.acknowledged}
        own = {tag for tag in found if tag.startswith(f"tag-{tenant}-")}
        faults["crossed"] += len(found - own)
        faults["erased, but on disk"] += len(own - kept)
        faults["lost"] += len(kept - own)
    return faults


def floor(chats, reply_bytes):
    """The steps' seconds on an SDK server that takes as many bytes, and does no work."""

    def work(deadline):
        seconds = []
        with closing(HTTPConnection(*server.address, timeout=60)) as connection:
            while time.monotonic() < deadline:
                request = random.choice(chats).request()
                # Over the run, it grew to this length.
                history = request["request"]["messages"]
                request["request"]["messages"] = history[: random.randint(1, len(history))]
                seconds.append(timed(call, connection, "", "prepare_request", **request)[0])
        return seconds

    server = Server([sys.executable, __file__, "--empty", str(reply_bytes)])
    server.start()
    with ExitStack() as stack:
        stack.callback(server.kill)
        pool = stack.enter_context(ThreadPoolExecutor(CLIENTS))
        deadline = time.monotonic() + FLOOR_SECONDS
        return [one for seconds in pool.map(work, [deadline] * CLIENTS) for one in seconds]


def serve_empty(reply_bytes, port):
    import uvicorn
    from mcp.server import MCPServer

    logging.basicConfig(level="WARNING")  # or the SDK logs every request
    server = MCPServer("empty")

    @server.tool(structured_output=False)
    async def prepare_request(conversation: str, request: dict, budget_tokens: int) -> str:
        return "x" * reply_bytes

    app = server.streamable_http_app(stateless_http=True, json_response=True)
    uvicorn.run(app, port=port, log_level="warning")


def slowest_in_a_hundred(seconds):
    return sorted(seconds)[len(seconds) * 99 // 100]


def main(home, seconds):
    tenants, chats = Tenants(), []
    with ExitStack() as keepers:
        for tenant in range(TENANTS):
            token = tenants.add(f"t{tenant}")
            keeper = keepers.enter_context(tenants.keeper(f"t{tenant}"))
            chats += [Chat(tenant, number, token, keeper) for number in range(EACH)]
        clients, kills, uptime, elapsed = under_load(chats, seconds)
        for client in clients:
            client.audit()
        faults = sum((client.faults for client in clients), faults_on_disk(home, chats))
    counts = sum((client.counts for client in clients), Counter())
    steps = [one for client in clients for one in client.steps]
    every_step = steps + [one for client in clients for one in client.interrupted]
    erasures = [one for client in clients for one in client.erasures]
    empty = floor(chats, counts["reply bytes"] // len(every_step))

    print(f"{TENANTS} tenants, {len(chats)} conversations, {CLIENTS} clients, {elapsed:.0f} s")
    print(f"{len(every_step):,} steps, of which {counts['cuts']:,} cut the window")
    print(f"{counts['erasures']} erasures, of which {counts['killed erasures']} were killed")
    print(f"{kills} kills of the server\n")
    print(f"{'':40}{'ours':>8}{'empty SDK':>11}{'ratio':>7}")
    for label, ours, theirs in [
        ("steps a second, while up", len(every_step) / uptime, len(empty) / FLOOR_SECONDS),
        ("median step, ms", *(1000 * statistics.median(s) for s in (steps, empty))),
        (
            "slowest step in a hundred, ms",
            *(1000 * slowest_in_a_hundred(s) for s in (steps, empty)),
        ),
    ]:
        print(f"{label:40}{ours:8.0f}{theirs:11.0f}{ours / theirs:7.2f}")
    for label, figure in [
        ("steps a second, with restarts", len(every_step) / elapsed),
        ("slowest in a hundred, with restarts, ms", 1000 * slowest_in_a_hundred(every_step)),
        ("median erasure, ms", 1000 * statistics.median(erasures or [0])),
    ]:
        print(f"{label:40}{figure:8.0f}")
    checked = f"{counts['audits']:,} stored histories and {counts['markers']:,} markers"
    print(f"\nChecked every reply and file, {checked}")
    print(
        ", ".join(
            f"{k}: {faults[k]}" for k in ("lost", "crossed", "erased, but on disk", "refused")
        )
    )
    return bool(faults)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--empty"]:
        serve_empty(*map(int, sys.argv[2:]))
    else:
        with tempfile.TemporaryDirectory(prefix="wk") as folder:
            os.environ["WINDOWKEEPER_HOME"] = folder
            sys.exit(main(Path(folder), float(sys.argv[1]) if sys.argv[1:] else SECONDS))
