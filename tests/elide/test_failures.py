"""A failure stays with its name and its values, whatever printed it."""

import json
import random
from xml.sax.saxutils import quoteattr

import pytest

from support.excerpts import DOORS, excerpt_of, through

NOUNS = ["cart", "rate", "error", "queue", "refund", "failure", "token", "stock", "label", "zone"]
NAME, WANTED = "rounds_the_total", ["rounds_the_total", "1004", "1005"]


def names(count=300):
    chance = random.Random(1)
    return ["_".join(chance.sample(NOUNS, 3)) + f"_{n}" for n in range(count)]


def run(passing, failure, ending=""):
    lines = [passing.format(name=name, n=n) for n, name in enumerate(names())]
    return "\n".join([*lines[:170], failure, *lines[170:], ending]).rstrip()


FRAMES = "".join(f"\n      at next (node_modules/runner/lib_{n}.js:{n}:9)" for n in range(30))
RUNS = {
    "pytest": run(
        "tests/test_shop.py::test_{name} PASSED   [{n:3}%]",
        f"tests/test_shop.py::test_{NAME} FAILED   [ 57%]",
        f"===== FAILURES =====\n_____ test_{NAME} _____\n\n"
        + "".join(f"    order.add(item_{n})\n" for n in range(60))
        + ">   assert total(order) == due\nE   assert 1004 == 1005\n== 1 failed in 2s ==",
    ),
    "jest": run(
        "    ✓ {name} ({n} ms)",
        f"\n  ● Cart › {NAME}\n\n    expect(a).toBe(b)\n\n    Expected: 1005\n    Received: 1004\n"  # noqa: RUF001
        + FRAMES,
    ),
    "mocha": run(
        "    ✔ {name}",
        "    1) sums",
        f"\n  1 failing\n\n  1) Cart\n       {NAME}:\n\n      AssertionError: not equal\n"
        f"      + expected - actual\n\n      -1004\n      +1005\n{FRAMES}",
    ),
    "go": run(
        "=== RUN   Test_{name}\n--- PASS: Test_{name} (0.00s)",
        f"=== RUN   Test_{NAME}\n    cart_test.go:9: 1004 is not 1005\n--- FAIL: Test_{NAME} (0s)",
    ),
    "cargo": run(
        "test {name} ... ok",
        f"test {NAME} ... FAILED",
        f"\n---- {NAME} stdout ----\nthread 'main' panicked at src/lib.rs:9:5:\n"
        "assertion `left == right` failed\n  left: 1004\n right: 1005\n\ntest result: FAILED.",
    ),
    "TAP": run(
        "ok {n} - {name}\n  ---\n  duration_ms: 0.{n}\n  ...",
        f"not ok 170 - {NAME}\n  ---\n  found: 1004\n  wanted: 1005\n  ...",
    ),
    "maven": run(
        "[INFO] Running shop.{name}\n[INFO] Tests run: {n}, Failures: 0, Errors: 0, Skipped: 0",
        f"[ERROR] {NAME}  Time elapsed: 0.1 s  <<< FAILURE!\n"
        "org.opentest4j.AssertionFailedError: expected: <1005> but was: <1004>",
    ),
    "a runner that nobody knows": run(
        "Prüfung {name} ... bestanden",
        f"Prüfung {NAME} ... durchgefallen\n   Soll: 1005\n   Ist:  1004",
    ),
}
PREFIXES = {
    "no prefix": "",
    "CI": "test\tRun tests\t2027-01-04T10:00:{second:02}.{n:07}Z ",
    "compose": "web-1  | ",
    "a build step": "#12 {n}.031 ",
    "unheard of": "<node{second}> ci» ",
}


@pytest.mark.parametrize("prefix", PREFIXES)
@pytest.mark.parametrize("runner", RUNS)
def test_a_failed_test_keeps_its_name_and_values_under_any_prefix(runner, prefix):
    lines = RUNS[runner].split("\n")
    text = "\n".join(
        PREFIXES[prefix].format(n=n, second=n % 60) + line for n, line in enumerate(lines)
    )
    excerpt = excerpt_of(text, 550)
    assert [word for word in WANTED if word not in excerpt] == []


@pytest.mark.parametrize("door", DOORS)
@pytest.mark.parametrize("runner", ["jest", "pytest", "a runner that nobody knows"])
def test_every_door_keeps_the_failure(keeper, door, runner):
    shown = through(door, keeper, RUNS[runner], 700)
    assert "[... " in shown and [word for word in WANTED if word not in shown] == []


@pytest.mark.parametrize("door", DOORS)
@pytest.mark.parametrize(
    "heading",
    [
        f"Failures:\n\n  1) Cart {NAME}\n     Failure/Error: expect(bill).to eq(golden)",
        f"There was 1 failure:\n\n1) CartTest::{NAME}\nFailed asserting that arrays are equal.",
    ],
    ids=["RSpec", "PHPUnit"],
)
def test_both_sides_of_a_diff_stay_however_much_is_equal(keeper, door, heading):
    equal = [f"       '{name}' => {n}," for n, name in enumerate(names(60))]
    changes = ["      -'vat' => 1005,", "      +'vat' => 1004,"]
    coverage = [f"Shop::{name}\n  Methods: {n % 97}.00% (3/4)" for n, name in enumerate(names(200))]
    excerpt = through(door, keeper, "\n".join([heading, *equal, *changes, *coverage]), 550)
    assert [word for word in WANTED if word not in excerpt] == []


@pytest.mark.parametrize("door", DOORS)
def test_a_saved_report_is_read_for_its_failure(keeper, door):
    numbered = "\n".join(f"{n}\t{line}" for n, line in enumerate(RUNS["TAP"].split("\n"), 1))
    for text in (RUNS["jest"], numbered):
        shown = through(door, keeper, text, 700, "read_file", path="out.txt")
        assert [word for word in WANTED if word not in shown] == []
        keeper.forget("c")


@pytest.mark.parametrize("door", DOORS)
def test_passing_lines_take_no_room_from_many_failures(keeper, door):
    lines = [f"PASS src/{name}/case_{n * 7919}.test.ts" for n, name in enumerate(names(600))]
    for n in range(15):
        lines[40 * n] = f"FAIL {n}.ts\n  ● sum {n}\n\n    Expected: 7{n}1\n    Received: 8{n}1"
    shown = through(door, keeper, "\n".join(lines), 1200)
    assert all(f"7{n}1" in shown and f"8{n}1" in shown for n in range(15))
    assert shown.count("PASS") < 5


def junit(joint):
    cases = [f'<testcase name="{name}" time="0.{n}"/>' for n, name in enumerate(names())]
    message = quoteattr("1004 is not 1005")
    cases[170] = joint.join(
        [f'<testcase name="{NAME}">', f"<failure message={message}/>", "</testcase>"]
    )
    return joint.join(['<?xml version="1.0"?>', '<testsuite name="shop">', *cases, "</testsuite>"])


def report():
    tests = [{"title": name, "status": "passed", "ms": n % 7} for n, name in enumerate(names())]
    stack = "Error: not equal" + FRAMES
    error = {"stack": stack, "actual": 1004, "expected": 1005}
    tests[170] = {"ms": 2, "error": error, "status": "failed", "title": NAME}
    return {"suites": [{"file": "cart.js", "tests": tests}]}


@pytest.mark.parametrize(
    "text",
    [
        junit(""),
        junit("\n"),
        json.dumps(report()),
        json.dumps(report(), indent=2),
        json.dumps({"exit": 1, "stdout": RUNS["jest"]}),
        "\n".join(json.dumps({"Output": f"{line}\n"}) for line in RUNS["go"].split("\n")),
        "diff --git a/a b/a\n@@ -1 +1 @@\n-a\n+b\n" + RUNS["cargo"],
    ],
    ids=["XML", "XML in lines", "JSON", "indented", "in JSON", "JSON lines", "after a diff"],
)
def test_a_structured_report_keeps_its_failure(text):
    excerpt = excerpt_of(text, 300)
    assert [word for word in WANTED if word not in excerpt] == []


@pytest.mark.parametrize(
    ("routine", "odd"),
    [
        ("10:00:01 {a} {b} ({n} ms)", "10:00:01 Villa: gagnagrunnur svarar ekki"),
        ("10:00:01 {a} {b} ({n} ms)", "10:00:01 ข้อผิดพลาด ฐานข้อมูลไม่ตอบสนอง"),
        ("[{n:04}] TIETO {a} {b} id_{n}", "[0417] VIRHE cart rate id_417"),
        ("10:00:01 读取文件{n}", "10:00:01 数据库没有响应"),
        ("10:00:01 ERROR retry {a} {b} refused", "10:00:01 ERROR the disk is full"),
        ("[INFO] {a} {b} id_{n}", "[ERROR] no database"),
        ("10.0.0.{n} GET /{a}/{n} 200 {n}1", "10.0.0.7 GET /cart/9 503 71"),
        ("'in/{a}_{n}' -> 'out/{a}_{n}'", "cp: ei voi lukea 'in/rates': tiedostoa ei ole"),
        ("src/{a}/{b}_{n}.py", "find: src/vault: Lupa evätty"),
        ("src/{a}.c:{n}:5: varoitus: {b}_{n} on turha", "src/rate.c:9:1: virhe: tax on outo"),
        ("| {a}_{n} | {b} | {n} |", "yhteys katkesi"),
        ("checked src/{a}/{b}_{n}.py", "[fix/total 3f9a2c1] Round the total"),
        ("src/{a}/{b}_{n}.py", "[main (root-commit) 3f9a2c1] Start"),
    ],
)
def test_what_is_unlike_its_neighbours_stays_in_any_language(routine, odd):
    chance, nouns = random.Random(1), NOUNS[6:] + NOUNS[:2]
    lines = [
        routine.format(n=n, a=chance.choice(nouns), b=chance.choice(nouns)) for n in range(600)
    ]
    lines[417] = odd
    assert odd in excerpt_of("\n".join(lines), 250)


@pytest.mark.parametrize("door", DOORS)
def test_of_a_cascade_the_first_error_stays(keeper, door):
    first = "src/a.c:41:9: error: unknown type name, which the lines below all trip over"
    lines = [f"src/a.c:{n}:1: warning: unused {name}" for n, name in enumerate(names(40))]
    lines += [first, *(f"src/b.c:{n}:1: error: '{name}' is new" for n, name in enumerate(names()))]
    assert first in through(door, keeper, "\n".join(lines), 400)


@pytest.mark.parametrize("door", DOORS)
def test_of_a_commit_the_hash_stays_among_its_hooks_errors(keeper, door):
    hooks = [f"src/{name}.py:{n}: error: line too long" for n, name in enumerate(names())]
    created = [f" create mode 100644 src/{name}.py" for name in names()]
    text = "\n".join([*hooks, "[main 3f9a2c1] Round the total", *created])
    assert "3f9a2c1" in through(door, keeper, text, 400, command="git commit -am Round")


def test_a_traceback_keeps_its_last_frame_whatever_its_exception_is_called():
    frames = "".join(f'  File "/app/m{n}.py", line 1, in run\n    go()\n' for n in range(40))
    crash = f"Traceback (most recent call last):\n{frames}shop.Kaputt"
    excerpt = excerpt_of(run("10:00:01 INFO sent b_{n}", crash), 200)
    assert "m39.py" in excerpt and "shop.Kaputt" in excerpt
