"""Times the proxy against a bare pass-through and `headroom proxy`, in one run.

    uv run python benchmarks/proxy.py [RUNS] [--headroom PYTHON] [--only PART ...]

RUNS is a folder of recorded runs, as for quality.py, which are joined into sessions of each size.
Without it the runs are synthetic. PYTHON is an interpreter that has `headroom-ai[proxy]`.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.client import HTTPConnection
from itertools import chain, cycle, islice, pairwise
from pathlib import Path
from statistics import fmean, median, quantiles

import speed_inputs as inputs
from speed import show

from windowkeeper import count_tokens, files_in, read_transcript

HERE = Path(__file__).parent
PATH = "/v1/chat/completions"
NEVER = 10**7  # a budget that no session reaches
BUDGET = 32_000
STEPS, FEWEST_STEPS = 20, 7  # timed at each size: fewer as the history grows
TIMED_TOKENS = 2_000_000  # in all those steps' histories
CONVERSATIONS = 200
HELLO = b'{"messages":[{"role":"user","content":"Hi"}],"stream":true}'


class Servers(ExitStack):
    def __enter__(self):
        self.folder, self.processes = Path(self.enter_context(tempfile.TemporaryDirectory())), {}
        self.provider = self.start(sys.executable, HERE / "proxy_servers.py", "provider", "PORT")
        self.upstream = f"http://127.0.0.1:{self.provider}"
        return self

    def start(self, *command, **environment):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        home = tempfile.mkdtemp(dir=self.folder)
        environment |= {"HOME": home, "PATH": os.defpath}
        command = [str(port) if word == "PORT" else word for word in command]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = self.enter_context(subprocess.Popen(command, env=environment, cwd=home, **quiet))
        self.callback(process.kill)
        self.processes[port] = process, Path(home)
        while process.poll() is None:
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", port)):
                    return port
            time.sleep(0.05)
        sys.exit(f"{command} did not start")

    def cpu_seconds(self, port):
        fields = Path(f"/proc/{self.processes[port][0].pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    def peak_bytes(self, port):
        status = Path(f"/proc/{self.processes[port][0].pid}/status").read_text()
        return 1024 * int(status.partition("VmHWM:")[2].split()[0])

    def bare(self):
        return self.start(sys.executable, HERE / "proxy_servers.py", "bare", "PORT", self.upstream)

    def ours(self, budget):
        flags = ["--upstream", self.upstream, "--listen", "PORT", "--budget-tokens", str(budget)]
        port = self.start(sys.executable, "-m", "windowkeeper_mcp", "proxy", *flags)
        unmanaged = self.processes[port][1] / ".windowkeeper" / "unmanaged"
        self.callback(lambda: unmanaged.exists() and sys.exit("some calls were not managed"))
        return port

    def headroom(self, python):
        """Offline, with no telemetry, and without its downloaded text model."""
        program = Path(python).absolute().with_name("headroom")
        (tables,) = program.parents[1].glob("lib/*/site-packages/litellm/*_core_utils/tokenizers")
        return self.start(
            *(program, "proxy", "--port", "PORT", "--openai-api-url", self.upstream),
            *("--no-rate-limit", "--disable-kompress", "--no-subscription-tracking"),
            **dict.fromkeys(
                ["HEADROOM_TELEMETRY", "HEADROOM_BEACON", "HEADROOM_UPDATE_CHECK"], "off"
            ),
            HEADROOM_OFFLINE="1",
            LITELLM_LOCAL_MODEL_COST_MAP="True",
            TIKTOKEN_CACHE_DIR=str(tables),
        )


class Session:
    """Runs joined end to end. It keeps its JSON, so that the client costs little."""

    def __init__(self, steps):
        self._steps, self.tokens = iter(steps), 0
        body = json.dumps(inputs.request(["HISTORY"], 0) | {"stream": True})
        (self._start, self._end), self._messages = body.split('"HISTORY"'), []

    def next_body(self, tokens=0):
        """After one more step, or as many as bring it to this size."""
        while True:
            text, size = next(self._steps)
            self._messages.append(text)
            self.tokens += size
            if self.tokens >= tokens:
                return (self._start + ",".join(self._messages) + self._end).encode()


def steps_from(runs, first):
    """Each step's JSON and tokens, from this run on and round again. Ids are never repeated."""
    for number, run in enumerate(islice(cycle(runs), first, None)):
        for text, tokens in run:
            yield text.replace("CALL-", f"{first}-{number}-"), tokens


def load_runs(folder):
    if folder:
        histories = (read_transcript(path).messages for path in list(files_in(folder))[::4])
    else:
        histories = (chain(*inputs.synthetic(40, 3000, seed)) for seed in range(40))
    return [list(steps_in(history)) for history in histories]


def steps_in(history):
    said = [message for message in history if message["role"] != "system"]
    for message in said:
        for holder in [message, *(message.get("tool_calls") or [])]:
            holder |= {
                key: f"CALL-{holder[key]}" for key in ("id", "tool_call_id") if key in holder
            }
    starts = [n for n, message in enumerate(said) if n and message["role"] == "assistant"]
    for start, end in pairwise([0, *starts, len(said)]):
        step = said[start:end]
        texts = (str(one.get("content") or "") + str(one.get("tool_calls") or "") for one in step)
        yield json.dumps(step)[1:-1], sum(map(count_tokens, texts))


class Client:
    def __init__(self, port):
        self._connection = HTTPConnection("127.0.0.1", port, timeout=100)
        self._headers = {"authorization": "Bearer dummy", "content-type": "application/json"}

    def reply_to(self, body, **headers):
        self._connection.request("POST", PATH, body, self._headers | headers)
        reply = self._connection.getresponse()
        assert reply.status == 200, reply.read()
        return reply

    def first_byte(self, body):
        """Seconds until the first byte of the reply's body."""
        start = time.perf_counter()
        reply = self.reply_to(body)
        reply.read(1)
        seconds = time.perf_counter() - start
        reply.read()
        return seconds


def first_byte(servers, runs, args):
    """Time added before the first byte, with no id, at each size of history"""
    ports = {"direct": servers.provider, "bare": servers.bare()}
    ports |= {"whole": servers.ours(NEVER), "cutting": servers.ours(BUDGET)}
    ports |= {"headroom": servers.headroom(args.headroom)} if args.headroom else {}
    for number, size in enumerate(args.sizes):
        session = Session(steps_from(runs, 7 * number))
        opening = session.next_body(size)
        steps = max(FEWEST_STEPS, min(STEPS, TIMED_TOKENS // size))
        bodies = [session.next_body() for _ in range(steps)]
        times = {name: [] for name in ports}
        for body in [opening, *bodies]:
            for name, port in ports.items():
                client = Client(port)
                client.reply_to(HELLO).read()  # opens the connections
                times[name].append(client.first_byte(body))
        added = {n: [t - d for t, d in zip(times[n], times["direct"], strict=True)] for n in ports}
        cold = {name: seconds.pop(0) for name, seconds in added.items()}
        print(f" {size:,} tokens, {len(opening) / 1e6:.1f} MB, {len(bodies)} steps")
        show("never cut, median / bare", median(added["whole"]), median(added["bare"]), 2)
        show(
            f"cut to {BUDGET:,}, median / bare", median(added["cutting"]), median(added["bare"]), 2
        )
        if args.headroom:
            show(
                "never cut, median / headroom",
                median(added["whole"]),
                median(added["headroom"]),
                0.5,
            )
            show(
                "cuts included, mean / headroom",
                fmean(added["cutting"]),
                fmean(added["headroom"]),
                0.5,
            )
            show("first sight of the history / headroom", cold["cutting"], cold["headroom"], 0.5)


def stall(servers, runs, args):
    """The longest pause in a stream of a chunk every 5 ms, beside another conversation's cut"""
    port, hello = servers.ours(BUDGET), Session(steps_from(runs, 0)).next_body()
    long = Session(steps_from(runs, 1)).next_body(max(args.sizes))

    def pauses(reply):
        arrivals = [time.perf_counter() for _ in iter(reply.read1, b"")]
        return [later - earlier for earlier, later in pairwise(arrivals)]

    alone = pauses(Client(port).reply_to(hello, **{"x-slow": "1"}))
    with ThreadPoolExecutor() as pool:
        beside = pool.submit(pauses, Client(port).reply_to(hello, **{"x-slow": "1"}))
        seconds = Client(port).first_byte(long)
    print(f"  the other conversation was stored and cut in {seconds:.2f} s")
    show("longest pause, beside the cut / alone", max(beside.result()), max(alone))
    show("median pause, beside the cut / alone", median(beside.result()), median(alone))


def many(servers, runs, args):
    """Steps a second with 200 conversations at once, each from 20,000 tokens on, cuts included"""
    sessions = [Session(steps_from(runs, first)) for first in range(CONVERSATIONS)]
    rounds = [[session.next_body(20_000) for _ in range(5)] for session in sessions]
    for name, port in {"bare": servers.bare(), "ours": servers.ours(BUDGET)}.items():
        clients = [Client(port) for _ in rounds]
        with ThreadPoolExecutor(CONVERSATIONS) as pool:
            list(pool.map(Client.first_byte, clients, [bodies[0] for bodies in rounds]))
            start, worked = time.perf_counter(), servers.cpu_seconds(port)
            runs_on = pool.map(
                lambda c, bodies: list(map(c.first_byte, bodies[1:])), clients, rounds
            )
            waits = [seconds for run in runs_on for seconds in run]
            rate = len(waits) / (time.perf_counter() - start)
        each = (servers.cpu_seconds(port) - worked) / len(waits)
        slowest = quantiles(waits, n=100)[-1]
        print(
            f"  {name}: {rate:.0f} steps a second, at {each * 1e3:.1f} ms of CPU each; "
            f"99% within {slowest:.2f} s; {servers.peak_bytes(port) / 1e6:.0f} MB"
        )


def main():
    parts = {part.__name__: part for part in (first_byte, stall, many)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("runs", nargs="?", type=Path)
    parser.add_argument("--headroom", metavar="PYTHON")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--sizes", nargs="+", type=int, default=[30_000, 200_000, 1_000_000])
    args = parser.parse_args()
    runs = load_runs(args.runs)
    for name in args.only:
        print(f"\n{name}: {parts[name].__doc__}", flush=True)
        with Servers() as servers:
            parts[name](servers, runs, args)


if __name__ == "__main__":
    main()
