import json
import re

import pytest

from support.chat import MARKER
from support.excerpts import excerpt_of
from windowkeeper.elide.outline import Outline

ORDERS = [
    {"id": f"ord_{n * 7919:07}", "state": "refunded" if n == 211 else "paid", "cents": n * 13}
    for n in range(400)
]
ERROR = "12:00:41 ERROR cannot open /srv/ledger/rates.db: locked by process 4711"
LOG = [f"12:{n // 60:02}:{n % 60:02} INFO sent batch b{n * 7919:07} in {n}ms" for n in range(400)]
LOG[200:200] = ["12:00:40 INFO opening the rates", ERROR]
LOG.append("12:09:00 INFO finished with 1 problem")
CODE = [
    line
    for n in range(14)
    for line in [
        f"def price_{n}(order, rate):",
        *(f"    total = total + order.weight * rate + {k}" for k in range(14)),
        "    return total",
        "",
    ]
]
DIFF = [
    line
    for n in range(5)
    for line in [
        f"diff --git a/src/part{n}.py b/src/part{n}.py",
        f"--- a/src/part{n}.py",
        f"+++ b/src/part{n}.py",
        "@@ -1,60 +1,60 @@",
        *(f" the same words as before, number {k}" for k in range(58)),
        f"-LIMIT_{n} = old_limit",
        f"+LIMIT_{n} = new_limit_{n}",
    ]
]
HITS = [f"src/big.py:{n}:    use(rate, order, total)" for n in range(300)]
HITS[150:150] = ["src/small.py:7:    use(rate)"]
TABLE = ["name,region,status,weight"]
TABLE += [f"hub-{n},north,{'closed' if n == 170 else 'open'},{n * 3}" for n in range(300)]
PAGE = ["- Page URL: https://shop.example/cart"]
PAGE += [f"  - generic [ref=e{n}]" for n in range(400)]
PAGE[230] = '  - button "Place order" [ref=e229]'
HTML = ["<html>", "<script>", *(f"<!-- --> var a = b + {n};" for n in range(200)), "</script>"]
HTML += [*["<div>", "<span></span>", "</div>"] * 60, '<a href="/pay/now">Pay now</a>', "</html>"]

KINDS = {
    "log": (LOG, [ERROR, "opening the rates", "finished with 1 problem"]),
    "code": (CODE, ["def price_1(order, rate):", "def price_12(order, rate):"]),
    "diff": (DIFF, ["diff --git a/src/part3.py b/src/part3.py"]),
    "listing": (HITS, ["src/small.py:7:"]),
    "table": (TABLE, ["name,region,status,weight", "hub-170,north,closed,510"]),
    "page": (PAGE, ["https://shop.example/cart", "[ref=e229]"]),
}
FORMS = {
    "plain": "\n".join,
    "CRLF": "\r\n".join,
    "coloured": lambda lines: "\n".join(f"\x1b[32m{line}\x1b[0m" for line in lines),
    "in JSON": lambda lines: json.dumps({"exit": 0, "output": "\n".join(lines)}),
    "beside an enormous line": lambda lines: "\n".join(
        [*lines[:9], "and so on " * 3000, *lines[9:]]
    ),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_recognised_and_keeps_what_matters(kind, form):
    lines, wanted = KINDS[kind]
    text = FORMS[form](lines)
    assert Outline(text).kind == kind
    excerpt = excerpt_of(text, 700)
    assert [line for line in wanted if line not in excerpt] == []


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"orders": ORDERS}),
        json.dumps({"orders": ORDERS}, indent=2),
        "\n".join(map(json.dumps, ORDERS)),
        "Found these:\n" + json.dumps(ORDERS),
        json.dumps({"orders": ORDERS})[:-2000],
    ],
    ids=["one line", "indented", "JSON lines", "after prose", "cut off"],
)
def test_json_keeps_its_shape_and_its_odd_row_and_counts_the_rest(text):
    excerpt = excerpt_of(text)
    assert ORDERS[0]["id"] in excerpt
    assert re.search(rf'{ORDERS[211]["id"]}",\s*"state": "refunded"', excerpt)
    left = sum(int(rows) for rows in re.findall(r"(\d+) rows?\b", excerpt))
    assert left + excerpt.count('"id"') == text.count('"id"')


def test_a_field_comes_with_its_records_id():
    users = [{"note": "as usual " * 40, "id": f"u{n}", "card": f"card_{n:05}"} for n in range(60)]
    excerpt = excerpt_of(json.dumps(users), 150, focus="card_00041")
    assert re.search(r'"id": "u41",\s*"card": "card_00041"', excerpt)


@pytest.mark.parametrize("prefix", ["{:6}\t", "{}→", "{}: "])
def test_a_numbered_line_keeps_its_number_and_its_definition(prefix):
    lines = list(CODE)
    lines[126] = "    total = apply_rebate_code(total)"
    text = "\n".join(prefix.format(n) + line for n, line in enumerate(lines, 1))
    excerpt = excerpt_of(text, 150, focus="apply_rebate_code")
    assert prefix.format(127) + lines[126] in excerpt
    assert prefix.format(120) + "def price_7(order, rate):" in excerpt


@pytest.mark.parametrize(
    ("opening", "body", "closing"),
    [
        ("func Price{}(o Order) int {{", "\ttotal := total + 1", "}"),
        ("pub fn price{}(o: Order) -> u32 {{", "    let mut total = 1;", "}"),
        ("export function price{}(o: Order) {{", "  const total = 1;", "}"),
        ("public int price{}(Order o) {{", "    total = total + 1;", "}"),
        ("static int price{}(struct order *o) {{", "    total = total + 1;", "}"),
    ],
    ids=["go", "rust", "typescript", "java", "c"],
)
def test_other_languages_are_outlined(opening, body, closing):
    lines = [line for n in range(20) for line in [opening.format(n), *[body] * 8, closing]]
    outline = Outline("\n".join(lines))
    assert (outline.kind, outline.parents[54]) == ("code", 50)


def test_a_traceback_comes_with_its_exception_and_a_command_with_its_status():
    frames = [f'  File "/app/step{n}.py", line {n}, in run_{n}' for n in range(200)]
    lines = ["Took 2 s", "Exit code: 1", *LOG[:100], "Traceback (most recent call last):", *frames]
    excerpt = excerpt_of("\n".join([*lines, "KeyError: 'rate'", *LOG[:100]]), 200, focus="run_77")
    for line in ("in run_77", "KeyError: 'rate'", "Exit code: 1"):
        assert line in excerpt


@pytest.mark.parametrize("joint", ["\n", ""])
def test_html_keeps_what_can_be_acted_on(joint):
    assert '<a href="/pay/now">' in excerpt_of(joint.join(HTML), 300)


def test_an_enormous_line_is_never_cut_inside_an_id():
    ids = [f"shipment-{n * 7919:08}" for n in range(3000)]
    shown = MARKER.sub(" ", excerpt_of(" ".join(ids))).split()
    assert shown and set(shown) <= set(ids)


@pytest.mark.parametrize(
    ("noise", "error"),
    [
        ("tests/test_a.py::test_b[{0}] PASSED", "E   KeyError: 'rate'"),
        ("def test_case_{0}(order_{0}):", "E   KeyError: 'rate'"),
        ("src/m{0}.c:{0}:5: warning: unused x_{0}", "src/m7.c:9:1: error: rate undeclared"),
    ],
    ids=["like search hits", "like code", "a compiler"],
)
def test_a_report_of_a_failure_is_a_log_whatever_it_quotes(noise, error):
    lines = [noise.format(n) for n in range(300)]
    lines[150:150] = ["=== FAILURES ===", error] if error.startswith("E ") else [error]
    assert Outline("\n".join(lines)).kind == "log"
    assert error in excerpt_of("\n".join(lines), 200)


def test_only_the_outermost_rows_are_counted():
    orders = [order | {"items": [{"n": 1}, {"n": 2}]} for order in ORDERS]
    excerpt = excerpt_of(json.dumps(orders), 80)
    left = sum(int(rows) for rows in re.findall(r"(\d+) rows?\b", excerpt))
    assert left + excerpt.count('"id"') == len(orders)


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({order["id"]: {"state": order["state"]} for order in ORDERS}),
        json.dumps([[n, order["id"], order["state"]] for n, order in enumerate(ORDERS)]),
        json.dumps({"text": json.dumps(ORDERS)}),
        repr(ORDERS),
        "".join(
            f"- kind: Order\n  meta:\n    name: {o['id']}\n  note: {'as usual ' * 9}\n"
            f"  status:\n    state: {o['state']}\n"
            for o in ORDERS
        ),
    ],
    ids=["keyed", "arrays", "in a string", "Python", "YAML"],
)
def test_records_of_other_shapes_come_with_their_id(text):
    excerpt = excerpt_of(text, 130, focus="refunded")
    assert "refunded" in excerpt and ORDERS[211]["id"] in excerpt


def test_lines_after_json_stay_whole_lines():
    lines = ['{"started": true}', *(f"  sent b_{n * 7919}, then waited, {n}" for n in range(300))]
    assert set(MARKER.sub("", excerpt_of("\n".join(lines))).split("\n")) <= {"", *lines}


def test_a_line_of_a_git_log_comes_with_its_commit():
    log = "".join(f"commit {n:040x}\nAuthor: Ada\n\n    Fix bug_{n:03}\n\n" for n in range(99))
    excerpt = excerpt_of(log, 150, focus="bug_055")
    assert f"commit {55:040x}" in excerpt and "bug_055" in excerpt


def test_an_error_in_the_middle_of_a_huge_text_is_found():
    lines = [f"row {n} of the export is valid" for n in range(60_000)]
    lines[40_000] = "fatal: row 40000 has no owner"
    assert lines[40_000] in excerpt_of("\n".join(lines))
