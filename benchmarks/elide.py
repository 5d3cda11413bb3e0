"""Times distill against counting the same history, and each kind of output at 1x and 10x.

With a folder of recorded runs, the histories are made of those, end to end.
"""

import base64
import json
import random
import sys
import tempfile
import time
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import median

import toktok
from speed_inputs import query_orders, read_file, recorded, run_job, synthetic

from windowkeeper import WindowKeeper, count_tokens, shorten

HISTORY = 200_000  # tokens
ROUNDS = 6
SIZE = 200_000  # characters, at 1x


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def texts_of(messages):
    calls = [call for message in messages for call in message.get("tool_calls") or []]
    arguments = [call["function"]["arguments"] for call in calls]
    return [message.get("content") or "" for message in messages] + arguments


def history(seed, runs=()):
    start = seed * len(runs) // ROUNDS
    steps = chain(*runs[start:], *runs[:start]) if runs else synthetic(10_000, 5_000, seed)
    messages, tokens = [], 0
    for step in steps:
        messages += [m for m in step if m["role"] != "system" or not messages]
        tokens += sum(map(count_tokens, texts_of(step)))
        if tokens >= HISTORY:
            break
    return messages


def compactions(messages):
    """Cold, and then again under a smaller budget, so that all is chosen afresh."""
    texts = texts_of(messages)
    floor = median(seconds(lambda: toktok.batch_count(texts, "o200k_base")) for _ in range(9))
    with tempfile.TemporaryDirectory() as home, WindowKeeper(home) as keeper:
        cold = seconds(lambda: keeper.append_messages("c", messages))
        cold += seconds(lambda: keeper.compact_window("c", budget_tokens=HISTORY // 2))
        budget = keeper.get_window("c").tokens * 3 // 4
        again = seconds(lambda: keeper.compact_window("c", budget_tokens=budget))
    return cold / floor, again / floor


def repeated(line):
    return lambda chance, size: "".join(
        line(chance, n) for n in range(size // len(line(chance, 9)))
    )


SHAPES = {
    "code": read_file,
    "log": run_job,
    "JSON": query_orders,
    "text in JSON": lambda chance, size: json.dumps({"out": run_job(chance, size)}),
    "table": repeated(lambda c, n: f"{n},{c.getrandbits(32):08x},paid,{c.random():.3f}\n"),
    "listing": repeated(lambda c, n: f"src/m{n // 9}.py:{n}:    use_{c.getrandbits(24):06x}()\n"),
    "diff": repeated(lambda c, n: f"@@ -{n},1 +{n},1 @@\n-a = {n}\n+a = {c.getrandbits(32)}\n"),
    "page": repeated(lambda c, n: f'  - link "Item {c.getrandbits(32)}" [ref=e{n}]\n'),
    "HTML on one line": repeated(lambda c, n: f'<a href="/i/{c.getrandbits(32)}">Item {n}</a>'),
    "one line": repeated(lambda c, n: f"word{c.getrandbits(24)} "),
    "base64": lambda chance, size: base64.encodebytes(chance.randbytes(size * 3 // 4)).decode(),
    "progress": repeated(lambda c, n: f"\r{n % 100}% {n} rows, {c.random():.2f} a second"),
    "one word": lambda _, size: "x" * size,
    "all lines alike": lambda _, size: "still waiting\n" * (size // 14),
    "no line alike": repeated(lambda c, n: f"{c.getrandbits(96):024x}\n"),
    "ever deeper": repeated(lambda c, n: " " * (n % 40) + f"k{n}:\n"),
    "open brackets": lambda _, size: '{"a":' * (size // 5),
    "quotes": lambda _, size: '{"' + '\\"' * (size // 2),
}


def main():
    runs = [steps for folder in sys.argv[1:] for steps, _ in recorded(Path(folder))]
    # The first round loads the tokenizer.
    _, *ratios = (compactions(history(seed, runs)) for seed in range(ROUNDS))
    cold, again = map(median, zip(*ratios, strict=True))
    print(f"store and compact {HISTORY:,} tokens / count them  {cold:6.1f}x  (target 80x)")
    print(f"compact them again / count them              {again:6.1f}x  (target 15x)")
    for name, make in SHAPES.items():
        texts = [make(random.Random(scale), scale * SIZE) for scale in (1, 10)]
        small, large = (seconds(partial(shorten, text, 4000, "/p/1.txt")) for text in texts)
        print(
            f"shorten {name:<18} {1000 * small:6.0f} ms; ten times the text: {large / small:4.1f}x"
        )


if __name__ == "__main__":
    main()
