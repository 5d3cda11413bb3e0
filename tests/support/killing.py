"""Eight agent loops on one new home, killed at random: arguments FOLDER KILLS SEED.

Each acknowledged step goes into FOLDER/acknowledged, and any error to stderr. The loops are forked
from this process, which has loaded everything, so that the kills land in the store's work.
"""

import os
import random
import signal
import sys
import time
import traceback
from itertools import count
from pathlib import Path

from support.chat import call, lines, result
from windowkeeper import WindowKeeper, count_tokens

WRITERS = 8
POLICIES = [
    {"strategy": "distill", "budget_tokens": 900},
    {"strategy": "sliding_window", "keep_recent_turns": 2},
]


def step_of(step_id):
    return [call("weigh", step_id), result(step_id, lines(step_id, 25))]


def loop(writer, log):
    keeper = WindowKeeper()
    for n in count():
        name, step_id = ("shared", f"own-{writer % WRITERS}")[n % 2], f"w{writer}s{n}"
        keeper.append_messages(name, step_of(step_id))
        os.write(log, f"{name} {step_id}\n".encode())
        keeper.compact_window(name, **POLICIES[writer % len(POLICIES)])
        keeper.get_window(name)


def start(writer, log):
    if pid := os.fork():
        return pid
    try:
        signal.alarm(300)  # in case the parent dies first
        loop(writer, log)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def kill(pid):
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)


def main(folder, kills, seed):
    count_tokens("loads the tables")
    log = os.open(folder / "acknowledged", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    chance = random.Random(seed)
    running = [start(writer, log) for writer in range(WRITERS)]
    try:
        for writer in range(WRITERS, WRITERS + kills):
            # Each kill waits for progress, so that a slow machine tries as much as a fast one.
            size, deadline = os.fstat(log).st_size, time.monotonic() + 60
            while writer > WRITERS + 1 and os.fstat(log).st_size == size:
                assert time.monotonic() < deadline, "no loop is getting anywhere"
                time.sleep(0.005)
            time.sleep(chance.uniform(0, 0.06))
            kill(running.pop(chance.randrange(WRITERS)))
            running.append(start(writer, log))
    finally:
        for pid in running:
            kill(pid)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
