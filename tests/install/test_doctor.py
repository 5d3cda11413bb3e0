import json
import sys


def python(code):
    return {"command": sys.executable, "args": ["-c", code]}


def test_doctor_starts_the_registered_command_and_counts_its_definitions(account):
    account.windowkeeper("install", "vscode")
    account.windowkeeper("install", "codex")
    report = json.loads(account.windowkeeper("doctor", "vscode", "codex", "cursor", "--json"))
    full, agent = report["servers"]
    assert (len(full["tools"]), len(agent["tools"])) == (9, 5)
    assert 100 < agent["tokens"] < full["tokens"] == sum(full["tools"].values())
    assert report["notes"] == ["cursor: not registered (`windowkeeper install cursor`)"]


def test_doctor_says_why_a_server_did_not_start(account):
    servers = {
        "missing": {"command": "/no/such/program"},
        "crashes": python("import os; exit(os.environ['WHO'] + ' has no key')")
        | {"env": {"WHO": "${env:PERSON}"}},
        "asks": {"command": "x", "env": {"KEY": "${input:key}"}},
        "off": {"command": "x", "disabled": True},
        "remote": {"url": "https://example.invalid/mcp"},
    }
    account.write(".cursor/mcp.json", json.dumps({"mcpServers": servers}))
    table = account.windowkeeper("doctor", "cursor", status=1, PERSON="ada")
    rows = {line.split()[1]: line for line in table.splitlines() if line.startswith("cursor ")}
    assert "No such file" in rows["missing"]
    assert "ada has no key" in rows["crashes"]
    assert "input:key" in rows["asks"]
    assert [row.split()[2] for row in rows.values()] == ["failed"] * 2 + ["skipped"] * 3


def test_doctor_gives_up_on_a_silent_server(account):
    silent = python("import sys; sys.stdin.read()")
    account.write(".cursor/mcp.json", json.dumps({"mcpServers": {"silent": silent}}))
    said = account.windowkeeper("doctor", "cursor", "--timeout", "0.3", status=1)
    assert "no answer in 0.3 s" in said


def test_doctor_notices_wrapped_servers_whose_markers_no_tool_reads(account):
    wrapped = {"command": "windowkeeper", "args": ["wrap", "--name", "a", "--", "a"]}
    servers = {"a": wrapped | {"disabled": True}}
    account.write(".cursor/mcp.json", json.dumps({"mcpServers": servers}))
    assert "read_elided is missing" in account.windowkeeper("doctor", "cursor")


def test_doctor_starts_opencodes_servers_as_opencode_would(account):
    script = "import os; exit(os.environ['WHO'] + ' has no key')"
    local = {"type": "local", "command": [sys.executable, "-c", script]}
    servers = {
        "crashes": local | {"environment": {"WHO": "{env:PERSON}"}},
        "reads": local | {"environment": {"WHO": "{file:~/name}"}},
        "off": local | {"enabled": False},
    }
    account.write(".config/opencode/opencode.json", json.dumps({"mcp": servers}))
    report = json.loads(
        account.windowkeeper("doctor", "opencode", "--json", status=1, PERSON="ada")
    )
    assert [server["status"] for server in report["servers"]] == ["failed", "skipped", "skipped"]
    assert "ada has no key" in report["servers"][0]["note"]
