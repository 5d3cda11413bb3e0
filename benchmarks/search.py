"""Look-ups in a large store, against one that has a single conversation, and against grep.

    uv run python benchmarks/search.py [MEGABYTES]

Each conversation has 1 MB of results: Python's own sources, and generated logs and JSON.
The stores are temporary, and take about three times the size given.
"""

import json
import random
import sqlite3
import subprocess
import sys
import sysconfig
import tempfile
import time
import uuid
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from windowkeeper import WindowKeeper
from windowkeeper.ledger import trigrams

SOURCES = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
RARE = {"prefixed": "ord_7f3a9c21", "UUID": "6b1f0c52-93de-4a77-b1c8-5e20d4f7a9e3"}
RARE |= {"digits": "4821337790"}
HOSTILE = {
    "one line": lambda n: "needle " * n,
    "one line of JSON": lambda n: json.dumps([{"needle": i} for i in range(n)]),
    "all lines alike": lambda n: "a needle\n" * n,
    "no line alike": lambda n: "".join(f"needle {i}\n" for i in range(n)),
}


def source(rng):
    text = rng.choice(SOURCES).read_text(errors="replace")
    start = rng.randrange(len(text) + 1)
    return text[start : start + rng.randrange(500, 20_000)]


def log(rng):
    return "".join(
        f"2027-01-02T{rng.randrange(24):02}:{rng.randrange(60):02}:{rng.randrange(60):02}Z INFO "
        f"GET /v1/{rng.choice(['orders', 'users', 'carts'])}/{rng.randrange(10**6)} 200 "
        f"{rng.randrange(900)}ms trace={uuid.UUID(int=rng.getrandbits(128))}\n"
        for _ in range(rng.randrange(5, 150))
    )


def records(rng):
    states = ["paid", "shipped", "refunded"]
    return json.dumps(
        [
            {"id": f"ord_{rng.getrandbits(32):08x}", "state": rng.choice(states), "cents": cents}
            for cents in rng.sample(range(10**5), rng.randrange(5, 250))
        ]
    )


def step(number, tool, text):
    call = {"id": f"c{number}", "type": "function", "function": {"name": tool, "arguments": "{}"}}
    result = {"role": "tool", "tool_call_id": f"c{number}", "content": text}
    return [{"role": "assistant", "tool_calls": [call]}, result]


def fill(keeper, number):
    """Stores one conversation with a dozen records, and returns its text."""
    rng, texts, steps = random.Random(number), [], []
    while sum(map(len, texts)) < 10**6:
        kind = rng.choice([source, source, log, records])
        texts.append(kind(rng) + " ".join(RARE.values()) * (number == len(texts) == 0))
        steps += step(len(texts), kind.__name__, texts[-1])
    request = {"role": "user", "content": "Find the order"}
    keeper.append_messages(f"run-{number}", [request, *steps])
    for turns in range(12, 0, -1):
        keeper.compact_window(
            f"run-{number}", strategy="sliding_window", keep_recent_turns=len(texts) - 13 + turns
        )
    return "\n".join(texts)


def timed(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def side_by_side(first, second, runs=15):
    """The median seconds of each, taken in turns."""
    return map(median, zip(*[(timed(first), timed(second)) for _ in range(runs)], strict=True))


def against_one_conversation(large, small):
    for label, look_up in {
        "search within one": lambda keeper: keeper.search_history(RARE["UUID"], "run-0"),
        "a page of records": lambda keeper: keeper.list_window_records("run-0"),
        "list, one row": lambda keeper: keeper.list_conversations(limit=1),
        "list, a page": lambda keeper: keeper.list_conversations(),
        "list, the command": lambda keeper: subprocess.check_output(
            [sys.executable, "-m", "windowkeeper_mcp", "list"],
            env={"WINDOWKEEPER_HOME": str(keeper.home)},
            stderr=subprocess.DEVNULL,
        ),
    }.items():
        many, one = side_by_side(partial(look_up, large), partial(look_up, small))
        print(f"{label}: {many * 1e3:.2f} ms, {many / one:.2f} times a store of one")


def against_grep(home, plain):
    server = StdioServerParameters(
        command=sys.executable,
        args=["-m", "windowkeeper_mcp", "serve"],
        env={"WINDOWKEEPER_HOME": str(home)},
    )
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server)) as client,
    ):
        for label, rare in RARE.items():
            arguments = {"query": rare, "all_conversations": True}
            search = partial(portal.call, client.call_tool, "search_history", arguments)
            grep = partial(subprocess.check_output, ["grep", "-r", rare, plain])
            assert rare in search().content[0].text
            ours, theirs = side_by_side(search, grep, runs=5)
            print(
                f"search of everything, {label} id: {ours * 1e3:.1f} ms; "
                f"grep -r takes {theirs / ours:.1f} times as long"
            )


def hostile(keeper):
    for label, make in HOSTILE.items():
        searches = []
        for size in (20_000, 200_000):
            keeper.append_messages(f"{label} {size}", step(1, "run", make(size)))
            searches.append(partial(keeper.search_history, "needle", f"{label} {size}"))
        short, long = side_by_side(*searches, runs=3)
        print(f"{label}: 10 times the text takes {long / short:.1f} times as long")


def used_bytes(home):
    with closing(sqlite3.connect(home / "windowkeeper.db")) as db:
        query = "SELECT (page_count - freelist_count) * page_size"
        tables = "pragma_page_count, pragma_freelist_count, pragma_page_size"
        return db.execute(f"{query} FROM {tables}").fetchone()[0]


def main(megabytes):
    with tempfile.TemporaryDirectory() as folder:
        large, small = WindowKeeper(Path(folder, "large")), WindowKeeper(Path(folder, "small"))
        (plain := Path(folder, "plain")).mkdir()
        size = sum((plain / f"{n}.txt").write_text(fill(large, n)) for n in range(megabytes))
        fill(small, 0)
        before = used_bytes(large.home)
        seconds = timed(lambda: trigrams.catch_up(large._store, float("inf")))
        share = (used_bytes(large.home) - before) / size
        print(f"{megabytes} conversations, {size / 1e6:.0f} MB of text")
        print(f"index: {share:.2f} of the text's size, built in {seconds:.1f} s")
        against_one_conversation(large, small)
        against_grep(large.home, plain)
        hostile(small)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 50)
