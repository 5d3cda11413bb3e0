"""The commands that look, and `forget`."""

import base64
import json
import os
import subprocess
import time

import pytest

from support.chat import lines, step, user
from support.commands import parsed, run
from support.stdio import COMMAND
from support.stored import archived, history, on_disk, shortened
from windowkeeper import WindowKeeper

ESCAPES = "\x1b]0;title\x07\x1b[2J\x9b1m\u202e"


def test_list_shows_the_newest_first_and_says_when_there_are_more(keeper):
    assert parsed("list", "--json") == []
    for name in ("older", "newer"):
        keeper.append_messages(name, [user(f"The [bold]{name}[/] job")])
    heading, first, second = run("list").stdout.splitlines()
    assert heading.split()[:3] == ["id", "active", "messages"]
    assert (first.split()[0], second.split()[0]) == ("newer", "older")
    assert "The [bold]newer[/] job" in first
    limited = run("list", "--limit", "1", "--json")
    assert [c["conversation"] for c in json.loads(limited.stdout)] == ["newer"]
    assert "--limit" in limited.stderr


def test_a_table_shows_control_codes_as_text(keeper):
    keeper.append_messages(f"a\nb{ESCAPES}", [user(ESCAPES)])
    _, row = run("list").stdout.splitlines()
    assert row.isprintable()
    assert row.startswith(r"a\nb\x1b]0;title")


def test_records_are_filtered(keeper):
    archived(keeper, "dropped")
    shortened(keeper, lines("crate"), "shortened")

    def found(*arguments):
        return [record["conversation"] for record in parsed("records", "--json", *arguments)]

    assert found() == found("--since", "2020-01-01") == ["shortened", "dropped"]
    assert found("dropped") == found("--tool", "tool_3") == ["dropped"]
    assert found("--tool", "weigh") == found("--strategy", "distill") == ["shortened"]
    assert "dropped" in found("--hold", "recent")
    assert found("--hold", "kept-tool") == found("--until", "2020-01-01") == []
    today = keeper.list_window_records().records[0].created_at[:10]
    assert len(found("--until", today)) == 2
    assert "tool_0, tool_1" in run("records", "dropped").stdout


@pytest.mark.parametrize("width", [60, 80, 120])
def test_records_and_stats_fit_the_terminal(keeper, width):
    name = "customer-" + "1234567890" * 8
    said = history(30)
    record = keeper.prepare_request(name, {"messages": said}, budget_tokens=1500).record
    assert len(", ".join(record.dropped_observations)) > 60
    for arguments in (["stats"], ["records", name], ["records"]):
        shown = run(*arguments, env={"COLUMNS": str(width)}).stdout
        assert max(map(len, shown.splitlines())) <= width
        assert arguments == ["stats"] or record.reason in shown
    assert parsed("export", shown.splitlines()[1].split()[1]) == said
    assert ", ".join(record.dropped_observations) in run("records").stdout


def test_a_record_names_the_call_before_the_one_that_it_was_made_for(keeper):
    sent = keeper.prepare_request("c", {"messages": history(3)}, budget_tokens=1000)
    heading, row = run("records").stdout.splitlines()
    call = int(row[heading.index("after call") :].split()[0])
    assert parsed("window", "c", "--call", str(call + 1)) == sent.request["messages"]


def test_no_records_are_no_table(keeper):
    keeper.append_messages("c", [user("Hi.")])
    outcome = run("records", "c")
    assert (outcome.stdout, outcome.stderr[:17]) == ("", "No record matches")


def test_a_title_stays_readable_beside_an_id_that_fills_the_terminal(keeper):
    keeper.append_messages("c" * 90, [user("Move the invoices to Postgres")])
    assert "Move the invoices to Postgres" in run("list", "--all", env={"COLUMNS": "80"}).stdout


def test_read_prints_the_exact_text_unpaged(keeper):
    text = f"{ESCAPES}\r\n\0\n" + lines("crate", 3000)
    path = shortened(keeper, text)
    assert run("read", path).stdout_bytes == text.encode()
    assert run("read", f"[... 2 lines -> {path}:3-4]").stdout == on_disk(f"{path}:3-4")
    assert run("read", path, "--pattern", "crate-2999").stdout == f"3002:{text.splitlines()[-1]}\n"


def test_read_prints_a_picture_as_its_bytes(keeper):
    picture = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
    url = f"data:image/png;base64,{base64.b64encode(picture).decode()}"
    shown = user([{"type": "image_url", "image_url": {"url": url}}])
    keeper.append_messages("c", [shown, *history()])
    keeper.compact_window("c", strategy="sliding_window", keep_recent_turns=1)
    (file,) = keeper.folder_of("c").glob("*.png")
    file.unlink()
    assert run("read", str(file)).stdout_bytes == picture == file.read_bytes()


def on_a_terminal(*arguments):
    screen, terminal = pytest.importorskip("pty").openpty()
    env = os.environ | {"COLUMNS": "80"}
    subprocess.run([*COMMAND, *arguments], stdout=terminal, env=env, check=True)
    shown = os.read(screen, 4000)
    for end in (screen, terminal):
        os.close(end)
    return shown


def test_a_terminal_gets_no_control_codes(keeper):
    path = shortened(keeper, f"{ESCAPES}\n" + lines("crate"))
    assert on_a_terminal("read", f"{path}:1").strip() == rb"\x1b]0;title\x07\x1b[2J\x9b1m\u202e"


def test_an_id_can_be_copied_from_a_narrow_terminal(keeper):
    said = [user("Move the invoices to Postgres")]
    keeper.append_messages("customer-" + "1234567890" * 8, said)
    _, row = on_a_terminal("list").decode().splitlines()
    assert len(row) <= 80
    assert said[0]["content"] in row
    assert parsed("export", row.split()[0]) == said


def test_window_prints_now_or_as_a_record_left_it(keeper):
    archived(keeper)
    then = keeper.get_window("c").messages
    archived(keeper, messages=step("weigh", lines("barrel")))
    assert parsed("window", "c") == keeper.get_window("c").messages != then
    assert parsed("window", "c", "--at", "1") == then


def test_export_gives_back_what_was_said(keeper):
    messages = [*history(), *step("cat", "half \ud83d, NUL \0, CRLF \r\n, 語")]
    messages[0]["unknown"] = {"large": 2**70}
    archived(keeper, messages=messages)
    assert parsed("export", "c") == messages


def test_forget_erases_one_conversation_or_the_idle_ones(keeper, home):
    with WindowKeeper(home, clock=lambda: time.time() - 10 * 86_400) as earlier:
        archived(earlier, "idle")
    for name in ("named", "kept"):
        archived(keeper, name)
    assert run("forget", "named").stdout == "Forgot 'named'.\n"
    assert run("forget", "--older-than", "11").stdout == "Forgot 0 conversations.\n"
    assert run("forget", "--older-than", "9").stdout == "Forgot 1 conversation.\n"
    assert [c["conversation"] for c in parsed("list", "--json")] == ["kept"]
    assert [r["conversation"] for r in parsed("records", "--json")] == ["kept"]
    assert [entry for entry in home.iterdir() if entry.name.isdecimal()] == [
        keeper.folder_of("kept")
    ]


@pytest.mark.parametrize(
    ("arguments", "exit_code", "cause"),
    [
        (["window", "nobody"], 1, "no conversation 'nobody'; recent ids: 'c'"),
        (["export", "nobody"], 1, "no conversation 'nobody'"),
        (["records", "nobody"], 1, "no conversation 'nobody'"),
        (["forget", "nobody"], 1, "no conversation 'nobody'"),
        (["window", "c", "--at", "9"], 1, "has no record 9"),
        (["window", "c", "--at", "1", "--call", "1"], 2, "Error: Give --at or --call, but not"),
        (["records", "--hold", "tight"], 1, "--hold is 'tight'; allowed: system"),
        (["records", "--strategy", "distil"], 1, "strategy is 'distil'; allowed: distill"),
        (["records", "--tool", "\udcff"], 1, "lone surrogate"),
        (["read", __file__], 1, "the store holds no"),
        (["forget"], 2, "either an ID or --older-than"),
        (["forget", "c", "--older-than", "0"], 2, "either an ID or --older-than"),
        (["forget", "--older-than", "-1"], 1, "allowed: a number, at least 0"),
        (["forget", "--older-than", "nan"], 1, "allowed: a number, at least 0"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(keeper, arguments, exit_code, cause):
    keeper.append_messages("c", [user("Hi.")])
    assert cause in run(*arguments, exit_code=exit_code).stderr
    assert keeper.export("c") == [user("Hi.")]
