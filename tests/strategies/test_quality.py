"""The fitted weights: each has its effect, and a generated agent is blinder without them."""

import random

import pytest

from support.chat import assistant, step, user
from windowkeeper import Distill, tuning
from windowkeeper.accounts.replay.runs import Run
from windowkeeper.accounts.replay.trials import trial
from windowkeeper.elide.outline import Outline
from windowkeeper.elide.worth import Evidence
from windowkeeper.strategies.distill.interest import Interest
from windowkeeper.transcripts import Transcript

FITTED = ["WORD_WEIGHTS", "RESULT_WEIGHTS", "LINE_WEIGHTS", "BLOCK_WEIGHTS"]


def saying(text, messages):
    return [messages[0] | {"content": text}, messages[1]]


def coder(chance):
    """Reads files, remarks on a function of each, and edits that function after the next read."""
    messages, edits = [user("Tighten the checks.")], []
    for _ in range(30):
        names = [f"check_{chance.randrange(10**6)}" for _ in range(40)]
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
        messages += edits.pop(0) if len(edits) > 1 else []
    return [*messages, assistant("Done.")]


def scores():
    run = Run.of(Transcript(coder(random.Random(1))))
    return trial(run, Distill(budget_tokens=8000), 8000).percentages


def test_the_model_has_what_it_needs_and_would_not_without_the_weights(monkeypatch):
    found = scores()
    assert found["blind"] < 5 and found["bill"] < 55
    assert found["stale"] == found["untraced"] == 0
    for name in FITTED:
        monkeypatch.setattr(tuning, name, dict.fromkeys(getattr(tuning, name), 0))
    assert scores()["blind"] > 15


def interest_in(keeper, messages):
    keeper.append_messages("c", [user("Go"), *messages, user("Check the invoice.")])
    window = keeper._store.snapshot("c")[1]
    return Interest(window, window.pieces[-1:]), [p for p in window.pieces if p.part.editable]


@pytest.mark.parametrize(
    ("more", "less", "before", "after"),
    [
        ("ab_1", "ab_2", [], step("use", "ok", id="ab_1")),
        ("ab_1", "ab_2", [], [*step("use", "ok", id="ab_2"), assistant("It is ab_1.")]),
        ("ab_1", "ab_2", step("use", "ok", id="ab_2"), step("use", "ok", id="ab_1")),
        ("ab_1\nab_1", "ab_2", [], []),
        ("AB12", "ab_2", [], [*step("list", "CD34"), *step("use", "ok", id="CD34")]),
        ("invoice_1", "receipt_2", [], []),
        ("10.30.5", "10:30:5", [], []),
    ],
    ids=tuning.WORD_WEIGHTS,
)
def test_each_sign_of_a_word_counts(keeper, more, less, before, after):
    interest, results = interest_in(keeper, [*before, *step("list", f"{more}\n{less}"), *after])
    worth = interest.evidence.word_worth(result.outline for result in results)
    assert worth[more.split()[0]] > 1.1 * worth[less]


def test_each_sign_of_a_result_and_a_line_counts():
    few, many = Outline("ab_1\nab_2"), Outline("\n".join(f"ab_{n}" for n in range(3, 90)))
    evidence = Evidence("ab_1", [few, many])
    named, plain = evidence.excerpt(few).word_scale
    assert named > plain > evidence.excerpt(many).word_scale[0]
    assert plain > evidence.excerpt(few, is_current=False).word_scale[1]


def read(name):
    sums = (f"def {name}_{of}(order):\n    return order.{name}\n" for of in ("total", "tax", "fee"))
    return step("read_file", "\n".join(sums), path=f"{name}.py")


@pytest.mark.parametrize(
    "messages",
    [
        [*read("less"), *step("wait", ""), *read("more")],
        [*read("more"), *read("less"), *(step("read_file", "", path="more.py") * 6)],
        [*read("more"), *read("less"), assistant("Next is more_total.")],
        [*read("more"), *read("less"), *step("grep", "", pattern="more_total", path="more.py")],
        [*read("more"), *read("less"), assistant("Next is more_total, for order.less.")],
    ],
    ids=tuning.BLOCK_WEIGHTS,
)
def test_each_sign_of_a_block_counts(keeper, messages):
    interest, results = interest_in(keeper, [*messages, *step("wait", "") * 3])
    worth = {r.part.text[4:8]: interest.block_worth(r) for r in results if r.part.text}
    assert worth["more"] > worth["less"]
