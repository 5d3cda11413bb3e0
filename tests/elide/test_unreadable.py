"""What no model can read leaves on arrival, whatever room there is."""

import base64
import json
import random
import re
from pathlib import Path

import pytest

from support.chat import MARKER, lines, spans, step, user
from support.excerpts import DOORS, PATH, assert_faithful, through
from windowkeeper import has_unreadable, parse_span, shorten
from windowkeeper_mcp.wrap.results import Size, may_be_unreadable
from windowkeeper_mcp.wrap.shelf import Shelf

ROOMY = 100_000
BYTES = random.Random(1).randbytes(3000)
BLOB, WRAPPED = base64.b64encode(BYTES).decode(), base64.encodebytes(BYTES).decode()
BAR = [f"{n}%|{'#' * (n // 5):20}| {n}/100" for n in range(101)]


def readable(text):
    shown = shorten(text, ROOMY, PATH)
    assert_faithful(text, shown)
    return shown


@pytest.mark.parametrize("door", DOORS)
def test_base64_leaves_behind_an_exact_marker(keeper, door):
    text = f'Found:\n{{"icon": "data:image/png;base64,{BLOB}", "due": "May"}}\nDone'
    shown = through(door, keeper, text, ROOMY)
    path = parse_span(spans(shown)[0]).path
    assert shown == text.replace(BLOB, f"\n[... 4000 characters of base64 -> {path}:2]\n")
    assert Path(path).read_text() == text


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"content": WRAPPED}),
        json.dumps({"data": BLOB}).replace("/", "\\/").replace("+", "\\u002B"),
        json.dumps([{"id": n, "thumb": BLOB[n : n + 400]} for n in range(9)], indent=2),
        base64.urlsafe_b64encode(BYTES).decode(),
        "data: |\n" + "".join(f"    {line}\r\n" for line in WRAPPED.split()),
        "![chart](data:image/png;base64," + "A" * 3000 + ")",
    ],
    ids=["wrapped in JSON", "escaped", "in rows", "for addresses", "indented", "all zeros"],
)
def test_base64_is_found_however_it_is_written(text):
    assert "of base64" in readable(text) and not re.search(r"[\w+]{50}", readable(text))


def test_whole_lines_of_base64_are_counted_as_lines():
    assert (
        readable(f"BEGIN\n{WRAPPED}END") == f"BEGIN\n[... 53 lines of base64 -> {PATH}:2-54]\nEND"
    )


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"nextPageToken": BLOB[:600]}),
        f"https://files.example/a?signature={BLOB[:600]}",
        f"Bearer eyJhbGciOiJIUzI1NiJ9.{BLOB[:600]}.{BLOB[:300]}",
        "\n".join(BYTES[n : n + 32].hex() for n in range(50)),
        "/".join(f"SomeLongFolderName{n}" for n in range(40)),
        "ACGTacgt" * 200,
        "-" * 500,
        "\r".join(f"{n},paid,{n * 37}" for n in range(200)),
        "\r\r\n".join(BAR),
        json.dumps({"paths": [f"C:\\repo\\build\\release\\{n}%" for n in range(50)]}),
    ],
    ids=[
        *("a cursor", "an address", "a credential", "hashes", "a path", "a gene", "a rule"),
        *("lines that end in CR", "lines that end in CR CR LF", "Windows paths"),
    ],
)
def test_what_a_model_can_use_stays(text):
    assert not has_unreadable(text) and shorten(text, ROOMY, PATH) == text


@pytest.mark.parametrize("door", DOORS)
def test_only_the_last_frame_of_a_bar_stays(keeper, door):
    frames = "".join(f"{frame}\r" for frame in BAR[:-1])
    shown = through(door, keeper, f"loading\n{frames}{BAR[-1]}\nsaved\n", ROOMY)
    (where,) = spans(shown)
    marker = f"[... {len(frames)} characters of overwritten progress -> {where}]"
    assert shown == f"loading\n{marker}\n{BAR[-1]}\nsaved\n" and where.endswith(".txt:2")


@pytest.mark.parametrize("in_json", [False, True])
@pytest.mark.parametrize(
    "joint", ["\r", "\r\x1b[K", "\b" * 30, "\x1b[2K\x1b[1G", "\nand a second line\n\x1b[2A"]
)
@pytest.mark.parametrize("ending", ["", "\r", "\r\n"])
def test_frames_are_found_however_they_are_overwritten(joint, ending, in_json):
    text = joint.join(BAR) + ending
    shown = readable(json.dumps({"stderr": text}) if in_json else text)
    assert re.findall(r"\d+/100", shown) == ["100/100"]


def test_a_message_that_a_bar_painted_over_stays():
    shown = readable("\r".join([*BAR[:50], "shard seven is corrupt", *BAR[50:]]) + "\n")
    assert MARKER.sub("", shown).split("\n") == ["", "shard seven is corrupt\r", "", BAR[-1], ""]


@pytest.mark.parametrize("door", DOORS)
def test_a_file_keeps_what_an_edit_could_quote(keeper, door):
    text = f'.a {{\n\tbackground: url("data:image/png;base64,{BLOB[:900]}");\n}}\n'
    assert through(door, keeper, text, ROOMY, "read_file", path="a.css") == text


@pytest.mark.parametrize("tokens", [1500, ROOMY])
@pytest.mark.parametrize("door", DOORS)
def test_a_files_content_outranks_its_blobs_and_stays_exact(keeper, door, tokens):
    cells = [{"outputs": [{"image/png": BLOB}], "source": [f"plot(rates_{n})"]} for n in range(5)]
    text = json.dumps({"cells": cells}, indent=1)
    shown = through(door, keeper, text, tokens, "read_file", path="rates.ipynb")
    assert re.sub(rf"\n{MARKER.pattern}\n", BLOB, shown) == text and BLOB[:50] not in shown


def test_a_later_cut_does_not_bring_a_blob_back(keeper):
    messages = [user("Go"), *step("bash", f"Error: no luck with {BLOB} today", command="./run")]
    for more in (messages, *(step("look", lines(f"s{n}", 500)) for n in range(4))):
        keeper.append_messages("c", more)
        keeper.compact_window("c", budget_tokens=20_000)
    shown = json.dumps(keeper.get_window("c").messages)
    assert "no luck with" in shown and BLOB[:50] not in shown


def test_what_the_model_reads_back_is_whole(keeper):
    (where,) = spans(through(DOORS[0], keeper, f"key {BLOB}.", ROOMY))
    keeper.append_messages("c", step("read_elided", BLOB, path=where))
    keeper.compact_window("c", budget_tokens=ROOMY)
    assert keeper.get_window("c").messages[-1]["content"] == BLOB


@pytest.mark.parametrize(
    ("text", "is_looked_at"),
    [(BLOB[:1200], True), ("\r".join(BAR[:50]), True), (f"{BYTES[:32].hex()}\r\n" * 30, False)],
    ids=["base64", "frames", "hashes"],
)
def test_wrap_looks_at_a_small_result_only_if_it_may_lose_something(text, is_looked_at):
    assert may_be_unreadable(json.dumps(text).encode()) == is_looked_at


def test_wrap_takes_base64_from_a_result_that_is_within_its_limit():
    result = {"content": [{"type": "text", "text": f"due in May {BLOB[:1600]}"}]}
    assert Shelf(Size(4000, 100_000), []).cut("tasks", "get_task", {}, result, None)
    assert result["content"][0]["text"].startswith("due in May \n[... 1600 characters of base64")


def test_the_record_says_why_it_left(keeper):
    through(DOORS[0], keeper, f"key {BLOB}.", ROOMY)
    (record,) = keeper.list_window_records("c").records
    assert record.reason == "has base64 or overwritten progress"
