"""How the time and memory of `import` grow when a session of an awkward shape grows tenfold."""

from __future__ import annotations

import argparse
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support import chat
from support.sessions import HOSTS, ClaudeCode, Codex, Gemini, save, save_json, worked
from windowkeeper import WindowKeeper, count_tokens
from windowkeeper.importing import import_file
from windowkeeper.transcripts import read_transcript

OUTPUTS = {
    "one line": lambda n: ["".join(f"k{i}=v, " for i in range(50 * n))],
    "lines alike": lambda n: ["retrying\n" * 10] * n,
    "no line alike": lambda n: [chat.lines(f"b{i}", 10) for i in range(n)],
}


def parallel_calls(n: int) -> list[dict]:
    log = worked(ClaudeCode(), [])
    calls = [log.call(f"c{i}", step="one") for i in range(n)]
    for i, call in enumerate(calls):
        log.result(f"c{i}", "ok", parentUuid=call)
    return log.rows


def subagents(n: int) -> list[dict]:
    logs = (ClaudeCode(second=10 * i, isSidechain=True) for i in range(n // 10))
    return [row for log in logs for row in worked(log, ["ok"]).rows]


def unpaired(write: Callable[[Codex, str], None], n: int) -> list[dict]:
    log = Codex()
    for i in range(n):
        log.reply("next")
        write(log, f"c{i}")
    return log.rows


def after_each_turn(log, event: Callable, n: int) -> list[dict]:
    for _ in range(n):
        event(worked(worked(log, []), []))
    return log.rows


def session(host: str, outputs: Callable[[int], list[str]], n: int) -> list[dict]:
    return worked(HOSTS[host](), outputs(n)).rows


def array(outputs: Callable[[int], list[str]], n: int) -> list[dict]:
    return [chat.user("go"), *(m for text in outputs(n) for m in chat.step("make", text))]


SHAPES = {
    **{f"array, {name}": partial(array, outputs) for name, outputs in OUTPUTS.items()},
    **{f"{h}, {name}": partial(session, h, o) for h in HOSTS for name, o in OUTPUTS.items()},
    "claude-code, parallel calls": parallel_calls,
    "claude-code, subagents": subagents,
    "claude-code, compactions": lambda n: after_each_turn(ClaudeCode(), ClaudeCode.boundary, n),
    "codex, rewinds": lambda n: after_each_turn(Codex(), lambda log: log.roll_back(1), n),
    "codex, no results": partial(unpaired, Codex.call),
    "codex, no calls": partial(unpaired, partial(Codex.result, text="ok")),
    "gemini, rewinds": lambda n: after_each_turn(
        Gemini(), lambda log: log.rows.append({"$rewindTo": log.rows[-2]["id"]}), n
    ),
    "gemini, compressions": lambda n: after_each_turn(
        Gemini(), lambda log: log.rows.append({"$patch": {"removeIds": []}}), n
    ),
}


def cost(name: str, size: int) -> tuple[float, float, float, float]:
    """The file's bytes, processor seconds to read and to import it, and bytes held to read it."""
    with tempfile.TemporaryDirectory() as folder, WindowKeeper(Path(folder, "home")) as keeper:
        write = save_json if name.startswith("array") else save
        path = write(Path(folder, "session"), SHAPES[name](size))
        keeper.list_conversations()
        start = time.process_time()
        read_transcript(path)
        read = time.process_time()
        import_file(keeper, path)
        imported = time.process_time()
        tracemalloc.start()
        read_transcript(path)
        held = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return path.stat().st_size, read - start, imported - read, held


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=500, help="steps in the smaller session")
    size = parser.parse_args().size
    count_tokens("loads the tables")
    print(f"{'':<30}{'input':>8}{'read':>8}{'import':>8}{'memory':>8}{'MB':>8}{'seconds':>9}")
    for name in SHAPES:
        small, large = cost(name, size), cost(name, 10 * size)
        ratios = "".join(f"{b / a:>7.1f}x" for a, b in zip(small, large, strict=True))
        print(f"{name:<30}{ratios}{large[0] / 1e6:>8.1f}{large[2]:>9.2f}", flush=True)


if __name__ == "__main__":
    main()
