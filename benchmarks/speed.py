"""Times each feature through each door, as ratios within one run.

    uv run python benchmarks/speed.py [RUNS] [--headroom PYTHON] [--only PART ...] [--scale 0.1]

RUNS is a folder of recorded runs, as for quality.py. Without it the runs are synthetic.
PYTHON is the interpreter of an environment that has `headroom-ai`.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path
from statistics import fmean, median

import speed_doors as doors
import speed_inputs as inputs
from speed_doors import COMMAND, EMPTY_SERVER, SERVER, new_keeper, python_step, serving, timed
from speed_inputs import BUDGET

from windowkeeper.step.intake import LONGEST_TEXT, MOST_MESSAGES

HERE = Path(__file__).parent
# These are scripts of their own.
OTHER_DOORS = ["wrap", "over_http", "claude_code", "search", "importing", "elide"]
REPEATS = 7


def show(what, ours, floor, target=None, unit="ms"):
    scale, ratio = {"ms": 1e3, "MB": 1e-6}[unit], ours / floor
    verdict = f"target {target}, {'met' if ratio <= target else 'MISSED'}" if target else ""
    sizes = f"{ours * scale:9.2f} / {floor * scale:8.2f} {unit}"
    print(f"  {what:<44}{sizes} = {ratio:7.2f}  {verdict}", flush=True)


def show_steps(pairs, target):
    """Each pair is whether a step edited the window, our seconds and theirs."""
    ours, theirs = zip(*(times for edited, *times in pairs if not edited), strict=True)
    show(f"median of {len(ours):,} with no compaction", median(ours), median(theirs), target)
    show("their mean", fmean(ours), fmean(theirs), target)
    _, ours, theirs = zip(*pairs, strict=True)
    show(f"mean of all {len(ours):,}", fmean(ours), fmean(theirs))


def runs_of(args):
    if args.runs:
        return inputs.recorded(args.runs)
    sizes = [300, 1000, 3000, 10_000]
    return [(list(inputs.synthetic(int(200 * args.scale), n, seed=n)), BUDGET) for n in sizes]


def python(args):
    """A step in Python, stored durably / HeadRoom's `compress` on the same window and results"""
    if not args.headroom:
        print("  not measured: give --headroom")
        return
    pairs, command = [], [args.headroom, HERE / "speed_headroom.py"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with new_keeper() as keeper, subprocess.Popen(command, **pipes) as peer:
        for name, (steps, budget) in enumerate(
            [(inputs.synthetic(9, 4000), BUDGET), *runs_of(args)]
        ):
            window = []
            for new in steps:
                print(json.dumps([window, new]), file=peer.stdin, flush=True)
                theirs = float(peer.stdout.readline())
                ours, (edited, window) = timed(python_step, keeper, str(name), new, budget)
                pairs += [(edited, ours, theirs)] if name else []  # the first run warms both up
    show_steps(pairs, 0.5)


def stdio(args):
    """A step over stdio / an empty SDK server that moves the same bytes in three calls"""
    pairs = []
    with new_keeper() as k, serving(SERVER, k.home) as real, serving(EMPTY_SERVER, "") as empty:
        real.step("warm", [inputs.REQUEST], BUDGET)
        for name, (steps, budget) in enumerate(runs_of(args)):
            for new in steps:
                ours, replies = real.step(str(name), new, budget)
                empty.call("prepare", texts=replies)
                theirs, _ = empty.step(str(name), new, budget)
                pairs.append((json.loads(replies[1])["record"] is not None, ours, theirs))
    show_steps(pairs, 2)


def resend(args):
    """`prepare_request` on a history of a million tokens / `json.dumps` of that request"""
    tokens, steps = int(10**6 * args.scale), 150
    for what, characters, budget, reshape in [
        ("results of 4 KB", 4000, 30_000, None),
        ("results of 400 bytes", 400, 30_000, None),
        ("results of 40 KB", 40_000, 120_000, None),
        ("the time in the system prompt", 4000, 30_000, "timed"),
        ("parsed anew, as a server gets it", 4000, 30_000, "parsed"),
        ("with the SDK's objects", 4000, 30_000, "objects"),
        ("sliding", 4000, 30_000, "sliding"),
        ("all of it within the budget", 4000, 10**7, None),
    ]:
        run, history, pairs = inputs.synthetic(10**6, characters), [], []
        while tokens > sum(map(inputs.tokens_of, history)):
            history += chain(*islice(run, 40_000 // characters * 5))
        kept = len(history)
        with new_keeper() as keeper:
            objects = []
            for number in range(steps + 1):
                history += next(run)
                request = inputs.request(history, number if reshape == "timed" else 0)
                if reshape == "sliding":
                    request["messages"][2 : -kept + 1] = []
                floor, text = timed(json.dumps, request)
                if reshape == "parsed":
                    request = json.loads(text)
                elif reshape == "objects":
                    objects += map(inputs.as_sdk_object, request["messages"][len(objects) :])
                    request["messages"] = objects
                ours, _ = timed(keeper.prepare_request, "c", request, budget_tokens=budget)
                pairs += [(ours, floor)] if number else []  # the first call stores it all
        ours, floor = zip(*pairs, strict=True)
        show(f"{what}: median", median(ours), median(floor), 1)
        show("  mean, with the cuts", fmean(ours), fmean(floor))


def preamble(args):
    """The home's size after twice the steps, with the time in the system prompt / before"""
    steps = int(500 * args.scale)
    for door in ("prepare_request", "append_messages"):
        history, sizes = [], []
        with new_keeper() as keeper:
            for number, new in enumerate(inputs.synthetic(2 * steps, 2000), 1):
                request = inputs.request(history := history + new, number)
                if door == "prepare_request":
                    keeper.prepare_request("c", request, budget_tokens=BUDGET)
                else:
                    keeper.append_messages("c", request["messages"], at=0)
                    keeper.compact_window("c", budget_tokens=BUDGET)
                if number % steps == 0:
                    keeper.close()  # which empties the write-ahead log
                    sizes.append(sum(f.stat().st_size for f in keeper.home.rglob("*.*")))
        show(f"{door}, {2 * steps:,} steps", sizes[1], sizes[0], 2.1, "MB")


def growth(args):
    """The mean step late in a conversation, compactions included / the same steps after 100"""
    earlier = [100, int(3000 * args.scale), int(30_000 * args.scale)]
    times = [[] for _ in earlier]
    with ExitStack() as stack:
        keepers = [stack.enter_context(new_keeper()) for _ in earlier]
        for keeper, steps in zip(keepers, earlier, strict=True):
            for new in inputs.synthetic(steps, 600):
                python_step(keeper, "c", new, BUDGET // 2)
        for number, new in enumerate(islice(inputs.synthetic(600, 600, seed=2), 1, None)):
            for turn in range(len(keepers)):  # whichever goes first fills the caches for the rest
                which = (number + turn) % len(keepers)
                times[which].append(timed(python_step, keepers[which], "c", new, BUDGET // 2)[0])
    for steps, later in zip(earlier[1:], times[1:], strict=True):
        show(f"after {steps:,}", fmean(later), fmean(times[0]), 1.5)


def start(args):
    """Starting / an empty SDK server, and `python -c pass`"""

    def until_listed(command, home):
        with ExitStack() as stack:
            return timed(lambda: stack.enter_context(serving(command, home)).list_tools())[0]

    with new_keeper() as keeper:
        rounds = [
            (
                until_listed(SERVER, keeper.home),
                until_listed(EMPTY_SERVER, ""),
                timed(doors.run, [COMMAND, "--help"])[0],
                timed(doors.run, [sys.executable, "-c", "pass"])[0],
            )
            for _ in range(REPEATS)
        ]
    server, empty, usage, bare = map(median, zip(*rounds, strict=True))
    show("to the tools/list reply", server, empty, 1.25)
    show("windowkeeper --help", usage, bare, 6)


def memory(args):
    """A server's peak memory / its peak when idle after its first count"""
    if sys.platform != "linux":
        print("  not measured: it needs /proc")
        return
    megabytes = int(100 * args.scale)
    with new_keeper() as keeper, serving(SERVER, keeper.home) as server:
        server.step("first", [inputs.REQUEST], BUDGET)
        idle = doors.peak_memory_of_child()
        for new in inputs.synthetic(20 * megabytes, 50_000):
            server.step("c", new, 4 * BUDGET)
        for lost in json.loads(server.call("list_dropped_tools", conversation="c"))["results"]:
            server.call("read_elided", path=lost["recover_at"])
        server.call("search_history", query="def __init__", conversation="c")
        show(f"through {megabytes} MB, and a search", doors.peak_memory_of_child(), idle, 1.5, "MB")


def lookups(args):
    """A look-up over stdio / the same in Python; and as a command / `python -c pass`"""
    bare = typical(doors.run, [sys.executable, "-c", "pass"])
    for steps in (20, int(1000 * args.scale)):
        with new_keeper() as keeper, serving(SERVER, keeper.home) as server:
            for new in inputs.synthetic(steps, 4000):
                python_step(keeper, "c", new, BUDGET // 2)
            span, named = (
                keeper.list_dropped_tools("c").results[0].recover_at,
                {"conversation": "c"},
            )
            for tool, arguments, command in [
                ("get_window", named, ["window", "c"]),
                ("compact_window", named, ["compact", "c"]),
                ("read_elided", {"path": span}, ["read", span]),
                ("list_window_records", named, ["records", "c"]),
                ("list_conversations", {}, ["list"]),
                ("list_dropped_tools", named, None),
            ]:
                direct = typical(getattr(keeper, tool), **arguments)
                show(
                    f"{tool}, {steps:,} steps: stdio",
                    typical(server.call, tool, **arguments),
                    direct,
                )
                if command:
                    seconds = typical(doors.run, [COMMAND, *command], keeper.home)
                    show(f"  windowkeeper {command[0]}", seconds, bare)
            for command in (["stats", "c"], ["report", "c", "--output", "-"]):
                seconds = typical(doors.run, [COMMAND, *command], keeper.home)
                show(f"windowkeeper {command[0]}, {steps:,} steps", seconds, bare)


def typical(work, *arguments, **options):
    return median(timed(work, *arguments, **options)[0] for _ in range(REPEATS))


def limits(args):
    """Storing, dropping and reading back an input at the limit / one a tenth of its size"""

    def result(text):
        return [[inputs.REQUEST, *inputs.step("a", "dump", text), *inputs.step("b", "dump", "ok")]]

    def lines(size):
        return "".join(f"row {n:09} of the export is valid\n" for n in range(size // 37))

    def steps(size):
        pings = (inputs.step(str(n), "ping", f"up {n}") for n in range(size // 2 - 1))
        return [[inputs.REQUEST], *pings]

    def seconds(batches):
        with new_keeper() as keeper:
            keeper.append_messages("warm", [inputs.REQUEST])
            return timed(round_trip, keeper, batches)[0]

    def round_trip(keeper, batches):
        for messages in batches:
            keeper.append_messages("c", messages)
        options = {"keep_recent_turns": 1, "keep_last_tool_results": 0}
        keeper.compact_window("c", strategy="sliding_window", **options)
        keeper.read_original(keeper.list_dropped_tools("c").results[0].recover_at)

    for what, make, limit in [
        ("characters in one line", lambda n: result("word " * (n // 5)), LONGEST_TEXT),
        ("characters in one word", lambda n: result("x" * n), LONGEST_TEXT),
        ("characters, lines alike", lambda n: result("the same\n" * (n // 9)), LONGEST_TEXT),
        ("characters, no line alike", lambda n: result(lines(n)), LONGEST_TEXT),
        ("messages, at once", lambda n: [list(chain(*steps(n)))], MOST_MESSAGES),
        ("messages, a step at a time", steps, MOST_MESSAGES),
    ]:
        size = int(limit * args.scale)
        show(f"{size:,} {what}", seconds(make(size)), seconds(make(size // 10)))


def size(args):
    """Installed size, with dependencies and bytecode / 130 MB"""
    with tempfile.TemporaryDirectory() as folder:
        install = ["uv", "pip", "install", "--quiet", "--compile-bytecode", "--target", folder]
        subprocess.run([*install, "--python", sys.executable, HERE.parent], check=True)
        total = sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file())
    show("a new install", total, 130e6, 1, "MB")


def main():
    own = [python, stdio, resend, preamble, growth, start, memory, lookups, limits, size]
    parts = {part.__name__: part for part in own}
    names = [*parts, *(name for name in OTHER_DOORS if (HERE / f"{name}.py").exists())]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("runs", nargs="?", type=Path)
    parser.add_argument("--headroom", metavar="PYTHON")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--scale", type=float, default=1, help="below 1, for smaller inputs")
    args = parser.parse_args()
    failed = []
    for name in args.only:
        print(f"\n{name}: {parts[name].__doc__}" if name in parts else f"\n{name}", flush=True)
        if name in parts:
            parts[name](args)
        elif subprocess.run([sys.executable, HERE / f"{name}.py"]).returncode:
            failed.append(name)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
