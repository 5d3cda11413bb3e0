"""A made-up run of an agent that looks into failed payments, managed at every step."""

import json
import random

from support.chat import assistant, step, system, user


def _logs(rng):
    rows = [
        f"09:{n // 60:02}:{n % 60:02} INFO checkout POST /pay 200 {rng.randrange(40, 300)}ms"
        for n in range(rng.randrange(30, 140))
    ]
    order = f"ord_{rng.getrandbits(32):08x}"
    rows.insert(rng.randrange(len(rows)), f"ERROR checkout card_declined order={order} retries=3")
    return "\n".join(rows)


def _orders(rng):
    return json.dumps(
        [
            {"id": f"ord_{rng.getrandbits(32):08x}", "state": "paid", "cents": rng.randrange(9999)}
            for _ in range(rng.randrange(15, 70))
        ]
    )


def _source(rng):
    names = [f"{verb}_{rng.randrange(99)}" for verb in ("charge", "refund", "retry") * 8]
    body = "    receipt = gateway.send(order.id, order.cents)\n    return receipt.ok\n"
    return "\n".join(f"def {name}(order, gateway):\n{body}" for name in names)


def _tests(rng):
    return "\n".join(
        f"tests/test_pay.py::test_case_{n} PASSED" for n in range(rng.randrange(9, 60))
    )


TOOLS = {"fetch_logs": _logs, "list_orders": _orders, "read_file": _source, "run_tests": _tests}


def run(keeper, conversation, steps, **policy):
    """Returns the messages that each model call was sent, and each record with its window."""
    rng, sent, records = random.Random(7), [], []
    new = [system("You are on call."), user("Find out why payments fail since this morning")]
    for n in range(steps + 1):
        keeper.append_messages(conversation, new)
        record = keeper.compact_window(conversation, **policy).record
        sent.append(keeper.get_window(conversation).messages)
        records += [(record, sent[-1])] * bool(record)
        tool = rng.choice(list(TOOLS))
        new = step(tool, TOOLS[tool](rng), page=n)
    keeper.append_messages(conversation, [assistant("The gateway declines retried cards.")])
    return sent, records
