"""Runs for the speed benchmark. A run is a list of steps: the messages between two model calls."""

import json
import random
import sysconfig
from pathlib import Path

from openai.types.chat import ChatCompletionMessage
from quality import budget_of, load

from windowkeeper import count_tokens

SOURCES = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
REQUEST = {"role": "user", "content": "Find out why the nightly export fails, and fix it."}
SHARE = 0.5
BUDGET = 16_000


def recorded(folder):
    """Each run in a folder, with its budget."""
    runs = [run for domain in load(folder).values() for run in domain]
    return [(steps_of(run), budget_of(run, SHARE)) for run in runs]


def steps_of(run):
    return [[view.message for view in call.new] for call in run.calls]


def synthetic(steps, characters, seed=1):
    """Steps whose results, of about this mean size, are source code, logs and JSON."""
    chance = random.Random(seed)
    yield [REQUEST]
    for number in range(steps - 1):
        tool = chance.choice([read_file, run_job, query_orders])
        size = int(chance.uniform(0.1, 1.9) * characters)
        yield step(f"{seed}-{number}", tool.__name__, tool(chance, size))


def request(history, minute):
    """A body with a system prompt of about 500 tokens, and 5,000 tokens of tools."""
    rules = "".join(f"Rule {n}: check a job before you rerun it.\n" for n in range(45))
    system = {"role": "system", "content": f"{rules}It is minute {minute}."}
    about = "Runs one of the export's jobs, and says how it went. " * 16
    tools = [
        {"type": "function", "function": {"name": f"job_{n}", "description": about}}
        for n in range(20)
    ]
    return {"model": "any", "messages": [system, *history], "tools": tools}


def tokens_of(message):
    return count_tokens(message["content"] or json.dumps(message["tool_calls"]))


def as_sdk_object(message):
    return ChatCompletionMessage(**message) if message["role"] == "assistant" else message


def step(call_id, tool, text):
    function = {"name": tool, "arguments": json.dumps({"job": call_id})}
    call = {"id": call_id, "type": "function", "function": function}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "content": text},
    ]


def read_file(chance, size):
    text = ""
    while len(text) < size:
        text += chance.choice(SOURCES).read_text("utf-8", "replace")
    start = chance.randint(0, len(text) - size)
    return text[start : start + size]


def run_job(chance, size):
    return "".join(
        f"09:{n // 60 % 60:02}:{n % 60:02} INFO exported batch {chance.getrandbits(32):08x} of "
        f"shard {chance.randrange(10, 99)} in {chance.randrange(100, 999)} ms\n"
        for n in range(size // 60 + 1)
    )


def query_orders(chance, size):
    ids = (f"ord_{chance.getrandbits(32):08x}" for _ in range(size // 55 + 1))
    return json.dumps([{"id": i, "state": "paid", "cents": chance.randrange(10**4)} for i in ids])
