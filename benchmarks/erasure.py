"""Erasing in a store, against one that is ten times as large.

    uv run python benchmarks/erasure.py [MEGABYTES]

The smaller store has this many conversations of 1 MB. Their steps are interleaved, as in a service,
and all are in the search index. The stores are temporary.
"""

import random
import sqlite3
import sys
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from search import log, records, source, step, timed

from windowkeeper import WindowKeeper

RUNS = 5
STEPS = 10  # of each conversation, at a time
RESULTS = [make(random.Random(n)) for n in range(100) for make in (source, log, records)]
DISCARD = {"strategy": "sliding_window", "keep_recent_turns": 2, "retention": "discard"}


def say(keeper, name, text="Find the order"):
    keeper.append_messages(name, [{"role": "user", "content": text}])


def fill(keeper, conversations):
    rng, sizes = random.Random(0), dict.fromkeys(range(conversations), 0)
    while growing := [number for number, size in sizes.items() if size < 10**6]:
        for number in growing:
            texts = rng.sample(RESULTS, STEPS)
            steps = [one for n, text in enumerate(texts) for one in step(n, "run", text)]
            keeper.append_messages(f"run-{number}", steps)
            sizes[number] += sum(map(len, texts))
    while unindexed(keeper):
        keeper.search_history("needle", all_conversations=True)


def unindexed(keeper):
    with closing(sqlite3.connect(keeper.home / "windowkeeper.db")) as db:
        query = "SELECT count(*) FROM conversations WHERE indexed_part < last_part AND name GLOB ?"
        return db.execute(query, ["run-*"]).fetchone()[0]


def forget_a_line(keeper, _):
    say(keeper, "line")
    keeper.search_history("order", all_conversations=True)
    return timed(lambda: keeper.forget("line"))


def forget_a_megabyte(keeper, run):
    return timed(lambda: keeper.forget(f"run-{run}"))


def choose_discard(keeper, run):
    say(keeper, name := f"late-{run}")
    for n, text in enumerate(RESULTS[:STEPS]):
        keeper.append_messages(name, step(n, "run", text))
    keeper.compact_window(name, **DISCARD | {"retention": "conversation"})
    keeper.append_messages(name, step(STEPS, "run", "done"))
    return timed(lambda: keeper.compact_window(name, **DISCARD))


def wait_of_another(keeper, _):
    """The slowest step of another conversation while a one-line chat is forgotten."""
    say(keeper, "line")
    eraser, waits = threading.Thread(target=keeper.forget, args=["line"]), []
    eraser.start()
    while eraser.is_alive() or not waits:
        waits.append(timed(lambda: say(keeper, "other")))
        time.sleep(0.001)
    return max(waits)


def main(megabytes):
    with tempfile.TemporaryDirectory() as folder:
        small, large = (WindowKeeper(Path(folder, name)) for name in ("small", "large"))
        fill(small, megabytes)
        fill(large, 10 * megabytes)
        print(f"stores of {megabytes} and {10 * megabytes} MB of text; medians of {RUNS}")
        for label, measure in {
            "forget a one-line chat": forget_a_line,
            "another conversation's slowest step meanwhile": wait_of_another,
            "change a compacted conversation to discard": choose_discard,
            "forget a conversation of 1 MB": forget_a_megabyte,
        }.items():
            times = [(measure(small, run), measure(large, run)) for run in range(RUNS)]
            little, big = map(median, zip(*times, strict=True))
            print(f"{label}: {little * 1e3:.1f} and {big * 1e3:.1f} ms, ratio {big / little:.2f}")
        print(f"conversations that must be indexed again: {unindexed(small) + unindexed(large)}")
        small.close()
        large.close()


if __name__ == "__main__":
    main(max(RUNS, int(sys.argv[1]) if sys.argv[1:] else RUNS))
