"""Times distill against counting the same history, and each kind of output at 1x and 10x."""

import json
import random
import tempfile
import time
from functools import partial
from statistics import median

import toktok
from speed_inputs import query_orders, read_file, run_job, synthetic

from windowkeeper import WindowKeeper, count_tokens, shorten

HISTORY = 200_000  # tokens
SIZE = 200_000  # characters, at 1x


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def history(seed):
    messages, tokens = [], 0
    for step in synthetic(10_000, 5_000, seed):
        messages += step
        tokens += count_tokens(step[-1]["content"])
        if tokens >= HISTORY:
            break
    return messages


def compactions(seed):
    """Cold, and then again under a smaller budget, so that all is chosen afresh."""
    messages = history(seed)
    texts = [message["content"] or "" for message in messages]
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
    "one word": lambda _, size: "x" * size,
    "all lines alike": lambda _, size: "still waiting\n" * (size // 14),
    "no line alike": repeated(lambda c, n: f"{c.getrandbits(96):024x}\n"),
    "ever deeper": repeated(lambda c, n: " " * (n % 40) + f"k{n}:\n"),
    "open brackets": lambda _, size: '{"a":' * (size // 5),
    "quotes": lambda _, size: '{"' + '\\"' * (size // 2),
}


def main():
    compactions(0)  # loads the tokenizer and the grammars
    cold, again = map(median, zip(*map(compactions, range(1, 6)), strict=True))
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
