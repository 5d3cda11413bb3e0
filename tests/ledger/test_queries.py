"""The records' filters, and the views and queries of docs/queries.md in the programs it names."""

import json
import re
import subprocess
import threading
from contextlib import contextmanager
from datetime import datetime
from http.client import HTTPConnection
from urllib.parse import urlencode

import pytest
from click.testing import CliRunner

from support import incident
from support.chat import lines, step
from support.stdio import serving
from support.tools import ROOT, installed
from windowkeeper import WindowKeeper
from windowkeeper_mcp.main import main

PAGE = (ROOT / "docs/queries.md").read_text()
QUERIES = re.findall(r"```sql\n(.*?);\n```", PAGE, re.DOTALL)
COLUMNS = {
    name: re.findall(r"`(\w+)`", columns)
    for name, columns in re.findall(r"^\| `(\w+)` \| [^|]+ \| (`.*`) \|$", PAGE, re.MULTILINE)
}


@pytest.fixture
def history(home):
    """Two conversations on two days, and each one's records with their windows."""
    runs = {
        "payments": ("2027-01-02T12:00Z", {"budget_tokens": 4000}),
        "tight": (
            "2027-01-03T12:00Z",
            {"strategy": "token_budget", "budget_tokens": 2000, "keep_recent_turns": 2},
        ),
    }
    made = {}
    for name, (time, policy) in runs.items():
        with WindowKeeper(home, clock=datetime.fromisoformat(time).timestamp) as keeper:
            made[name] = incident.run(keeper, name, 14, **policy)[1]
    return made


@contextmanager
def a_server_writing():
    stop, totals = threading.Event(), []

    def write():
        while not stop.wait(0.005):
            reply = session.call(
                "append_messages", conversation="busy", messages=step("t", lines(1))
            )
            totals.append(json.loads(reply)["total"])

    with serving() as session:
        writer = threading.Thread(target=write)
        writer.start()
        try:
            yield
        finally:
            stop.set()
            writer.join()
    assert totals


def check_the_page(ask, keeper):
    assert (len(QUERIES), len(COLUMNS)) == (5, 6)
    calls = "SELECT count(*) AS n FROM model_calls"
    before = ask(calls)
    assert any(ask(calls) != before for _ in range(500)), "the server's writes never showed"
    for name, columns in COLUMNS.items():
        assert ask(f"SELECT * FROM {name} LIMIT 1")[0].keys() >= set(columns)
    by_tool, of_one_tool, excess, by_day, largest = map(ask, QUERIES)

    lost = {name: keeper.list_dropped_tools(name).results for name in ("payments", "tight")}
    records = keeper.list_window_records(limit=999).records
    assert sum(row["tokens"] for row in by_tool) == sum(
        r.tokens for rs in lost.values() for r in rs
    )
    assert {(row["arguments"], row["how"]) for row in of_one_tool} == {
        (result.arguments, result.how) for result in lost["payments"] if result.tool == "fetch_logs"
    }
    assert {row["id"] for row in excess} == {
        r.id for r in records if r.tokens_after > r.budget_tokens
    }
    assert [row["day"] for row in by_day] == ["2027-01-02", "2027-01-03"]
    removed = sum(record.tokens_before - record.tokens_after for record in records)
    assert sum(row["tokens_removed"] for row in by_day) == removed
    (payments,) = (row for row in largest if row["conversation"] == "payments")
    assert payments["calls"] == 15
    assert 2000 < payments["largest"] <= 4000


@pytest.mark.usefixtures("history")
def test_the_documented_sql_in_the_sqlite3_shell(keeper, home):
    shell = [installed("sqlite3", "browser.sh"), "-readonly", "-json", home / "windowkeeper.db"]
    with a_server_writing():
        check_the_page(lambda sql: json.loads(subprocess.check_output([*shell, sql])), keeper)


@pytest.mark.usefixtures("history")
def test_the_documented_sql_in_datasette(keeper, home):
    command = [installed("datasette/bin/datasette", "datasette.sh"), home / "windowkeeper.db"]
    command += ["--port", "0", "--setting", "sql_time_limit_ms", "30000"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}

    def get(path):
        connection = HTTPConnection("127.0.0.1", port)
        connection.request("GET", path)
        reply = connection.getresponse()
        assert reply.status == 200, path
        return reply.read()

    def ask(sql):
        return json.loads(get(f"/windowkeeper.json?{urlencode({'sql': sql, '_shape': 'array'})}"))

    with a_server_writing(), subprocess.Popen(command, **quiet) as datasette:
        try:
            started = (re.search(r"127\.0\.0\.1:(\d+)", line) for line in datasette.stderr)
            port = int(next(filter(None, started))[1])
            check_the_page(ask, keeper)
            for page in ("", *(f"/{name}" for name in COLUMNS)):
                get(f"/windowkeeper{page}")
        finally:
            datasette.terminate()


def printed(*arguments):
    return json.loads(CliRunner().invoke(main, arguments).stdout)


def test_records_are_filtered_by_tool_strategy_hold_and_date(history):
    records = [record for made in history.values() for record, _ in made]
    for flags, wanted in {
        "--tool fetch_logs": lambda r: (
            "fetch_logs" in r.dropped_observations + r.elided_observations
        ),
        "--strategy token_budget": lambda r: r.conversation == "tight",
        "--hold last-tool-result": lambda r: "last-tool-result" in str(r.refusals),
        "--since 2027-01-03": lambda r: r.conversation == "tight",
        "--until 2027-01-02": lambda r: r.conversation == "payments",
        "--until 2027-01-03T13:00+02:00": lambda r: r.conversation == "payments",
    }.items():
        expected = [record.id for record in reversed(records) if wanted(record)]
        assert 0 < len(expected) < len(records), flags
        assert [found["id"] for found in printed("records", "--json", *flags.split())] == expected


def test_the_window_at_a_record_is_what_the_model_was_sent(history):
    for name, made in history.items():
        assert len(made) > 2
        for record, sent in made:
            assert printed("window", name, "--at", str(record.id)) == sent
