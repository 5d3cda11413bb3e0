"""A record is never cut in two, and a nested line never appears under the wrong parent."""

import csv
import io
import json
import re

import pytest

from support.chat import MARKER, step, user
from support.excerpts import DOORS, excerpt_of, through

ROWS = [
    [f"r{n}", "held" if n == 133 else "sent", f'said "no", {n}\nError: twice {n}\n\nend {n}']
    for n in range(300)
]


@pytest.mark.parametrize("tool", ["query", "read_file"])
@pytest.mark.parametrize("door", DOORS)
@pytest.mark.parametrize(("delimiter", "start"), [(",", ""), (";", "\ufeff"), ("\t", "")])
def test_a_row_with_line_breaks_in_its_quotes_stays_whole(keeper, door, tool, delimiter, start):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows([["id", "state", "note"], *ROWS])
    shown = through(door, keeper, start + file.getvalue(), 600, tool, path="a.csv")
    header, *rows = filter(
        None, csv.reader(io.StringIO(MARKER.sub("", shown)), delimiter=delimiter)
    )
    assert header == [start + "id", "state", "note"]
    assert rows and [row for row in rows if row not in ROWS] == []


@pytest.mark.parametrize(
    "record",
    [
        '{{"id": "a_{n}", "card": {{"last": "c_{n}"}}, "note": "as it was before", "to": "z_{n}"}}',
        "- id: a_{n}\n  note: as it was before\n  card:\n    last: c_{n}\n  to: z_{n}",
        "Package: a_{n}\nNote: as it was before, and as it will be\nCard: c_{n}\nTo: z_{n}\n",
        '<?xml ?><row id="a_{n}">\n<note>as before</note>\n<c>c_{n}</c><to>z_{n}</to>\n</row>',
    ],
    ids=["JSON lines", "YAML", "paragraphs", "XML"],
)
def test_a_small_record_stays_or_leaves_whole(record):
    records = [record.format(n=n) for n in range(100, 400)]
    excerpt = excerpt_of("\n".join(records), 300, focus="c_250")
    for ends in zip(*(re.findall(rf"\b{key}_(\d+)", excerpt) for key in "acz"), strict=True):
        assert len(set(ends)) == 1
    assert "c_250" in excerpt


def tree(top, middle, leaf):
    """Each line names the lines that it is under, as in `n3_1_7`."""
    lines = []
    for a in range(12):
        lines.append(top.format(f"n{a}"))
        for b in range(3):
            lines.append(middle.format(f"n{a}_{b}"))
            lines += [leaf.format(f"n{a}_{b}_{c}") for c in range(14)]
    return "\n".join(lines)


TREES = {
    "YAML": tree("{}:", "  {}:", "    {}: the value that it has by default"),
    "YAML with times": tree("{}:", "  {}:", "    {}: 2027-01-04T10:00:00Z"),
    "a log": tree("10:00:01 {}", "10:00:01   {}", "10:00:01     INFO {} is ready"),
    "a snapshot": tree("- list {} [ref=a]", "  - item {} [ref=b]", '    - link "{}" [ref=c]'),
    "HTML": tree("<div id={}>", "  <ul id={}>", "    <li>{} and some words</li>"),
    "folders": tree("├── {}/", "│   ├── {}/", "│   │   ├── {}.py"),
    "Markdown": tree("# {}", "## {}", "{} is described here in a few words."),
    "code": tree("def {}():", "    if {}:", "        import {}"),
}


def orphans(shown):
    names = re.findall(r"\bn\d+(?:_\d+)*\b", MARKER.sub("", shown))
    return [name for name in names if "_" in name and name.rpartition("_")[0] not in names]


@pytest.mark.parametrize("tool", ["fetch", "read_file"])
@pytest.mark.parametrize("kind", TREES)
def test_a_nested_line_comes_with_its_parents(keeper, kind, tool):
    keeper.append_messages("c", [user("What of n7_1_9?"), *step(tool, TREES[kind], path="a")])
    keeper.compact_window("c", budget_tokens=900)
    in_window = keeper.get_window("c").messages[-1]["content"]
    for shown in (in_window, excerpt_of(TREES[kind], 250, focus="n7_1_9")):
        assert "n7_1_9" in shown and orphans(shown) == []


def test_a_stretch_that_was_seen_before_leaves_its_parents_behind(keeper):
    before = TREES["YAML"]
    after = before.replace("n7_1_9: the value", "n7_1_9: not the value")
    for messages in ([user("Go"), *step("fetch", before)], step("fetch", after)):
        keeper.append_messages("c", messages)
        keeper.compact_window("c", budget_tokens=100_000)
    shown = keeper.get_window("c").messages[-1]["content"]
    assert "as in an earlier result" in shown and "not the value" in shown and orphans(shown) == []


@pytest.mark.parametrize("indent", [None, 2])
def test_an_object_is_closed_before_a_field_outside_it(indent):
    def fields(name):
        return {f"{name}_{n}": "the value that it has by default" for n in range(40)}

    text = json.dumps(
        {"db": fields("db"), "web": {"tls": fields("tls")} | fields("web")}, indent=indent
    )
    excerpt = excerpt_of(text, 200, focus="tls_17 web_23")
    shown = json.loads(
        re.sub(r",\s*(?=[}\]])", "", MARKER.sub("", excerpt)).strip().rstrip("}") + "}}"
    )
    assert "tls_17" in shown["web"]["tls"] and "web_23" in shown["web"]


def test_nameless_wrappers_take_no_room_unless_they_tell_two_branches_apart():
    def branch(name):
        wrappers = [f"{'  ' * depth}- generic [ref={name}{depth}]" for depth in range(1, 30)]
        return [*wrappers, f'{"  " * 30}- button "{name}_1" [ref=e]']

    page = "\n".join(['- main "Shop" [ref=m]', *branch("pay"), *branch("quit")])
    excerpt = excerpt_of(page, 200, focus="pay_1 quit_1")
    assert "pay_1" in excerpt and "quit_1" in excerpt and "[ref=quit1]" in excerpt
