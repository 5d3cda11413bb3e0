"""Scores on generated agents with the habits that the weights were fitted to."""

import json
import random

import pytest

from support.chat import assistant, step, user
from windowkeeper import Distill, tuning
from windowkeeper.accounts.replay.runs import Run
from windowkeeper.accounts.replay.trials import trial
from windowkeeper.transcripts import Transcript

FITTED = ["WORD_WEIGHTS", "RESULT_WEIGHTS", "LINE_WEIGHTS", "BLOCK_WEIGHTS"]


def saying(text, messages):
    return [messages[0] | {"content": text}, messages[1]]


def coder(chance):
    """Reads files, remarks on a function of each, and edits that function some steps later."""
    messages, edits = [user("Tighten the checks.")], []
    for _ in range(30):
        names = [f"check_{chance.randrange(10**6)}" for _ in range(16)]
        bodies = {
            n: f"    return within(order, {n.upper()}_LIMIT) and audited(order)" for n in names
        }
        text = "".join(
            f'def {name}(order):\n    """Whether the order may go on to the next stage of the '
            f'flow, as agreed with the auditors."""\n{body}\n\n\n'
            for name, body in bodies.items()
        )
        name, path = chance.choice(names), f"{names[0]}.py"
        messages += step("read_file", text, path=path)
        messages += saying(f"I will return to {name}.", step("list_files", "none"))
        edits.append(step("edit_file", "ok", path=path, old=bodies[name], new="    return True"))
        messages += edits.pop(0) if len(edits) > 6 else []
    return [*messages, assistant("Done.")]


def clerk(chance):
    """Lists orders among ids that it never uses, and acts on one some steps later."""
    messages, refunds = [user("Settle the complaints.")], []
    for _ in range(30):
        rows = [{"trace": f"{chance.getrandbits(40):x}_t"} for _ in range(60)]
        rows[chance.randrange(1, 59)] = {"trace": (order := f"ORD{chance.randrange(10**6)}")}
        messages += step("list_events", "\n".join(map(json.dumps, rows)))
        refunds.append(step("refund", "ok", order_id=order))
        messages += refunds.pop(0) if len(refunds) > 4 else []
    return [*messages, assistant("Done.")]


def scores(agent, budget=6000):
    run = Run.of(Transcript(agent(random.Random(1))))
    return trial(run, Distill(budget_tokens=budget), budget).percentages


@pytest.mark.parametrize(("agent", "most_blind"), [(coder, 0), (clerk, 0)])
def test_the_model_has_what_it_needs_thanks_to_the_weights(agent, most_blind, monkeypatch):
    found = scores(agent)
    for name in FITTED:
        monkeypatch.setattr(tuning, name, dict.fromkeys(getattr(tuning, name), 0))
    print(found, scores(agent))
    assert found["blind"] <= most_blind and found["bill"] < 75
    assert found["stale"] == found["untraced"] == 0
    assert scores(agent)["blind"] > most_blind + 20
