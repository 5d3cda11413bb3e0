import json
import select
import signal
import subprocess
import sys

import pytest

from support.wrapping import LOG, PUPPET, WRAP, original, text_result, wrapping


def run(*arguments, given=""):
    return subprocess.run([*WRAP, *arguments], input=given, capture_output=True, text=True)


def test_arguments_environment_stderr_and_status_pass(monkeypatch):
    monkeypatch.setenv("GREETING", "hello")
    script = "import os, sys; print(os.environ['GREETING'], sys.argv[1:], file=sys.stderr); exit(7)"
    done = run(sys.executable, "-c", script, "--only", "a b", "--", "$HOME")
    assert (done.returncode, done.stderr) == (7, "hello ['--only', 'a b', '--', '$HOME']\n")


def test_the_proxy_ends_with_its_child_though_input_is_open():
    with wrapping(server=[sys.executable, "-c", "import os; os.kill(os.getpid(), 9)"]) as client:
        assert client.process.wait(20) == 128 + 9


def test_a_reply_that_comes_after_the_input_ended_is_still_cut_and_sent():
    params = {"name": "run", "_meta": {"sleep": 0.2, "result": text_result(LOG)}}
    done = run(*PUPPET, given=json.dumps({"id": 1, "method": "tools/call", "params": params}))
    assert original(json.loads(done.stdout)["result"]["content"][0]["text"]) == LOG
    assert (done.returncode, done.stderr) == (0, "")


def test_a_crash_in_mid_line_spoils_no_reply_that_was_whole():
    whole = json.dumps({"id": 1, "result": text_result(LOG)})
    script = "import os; print(input() and input(), end='\\n{\"half', flush=True); os._exit(4)"
    call = json.dumps({"id": 1, "method": "tools/call", "params": {"name": "run"}})
    done = run(sys.executable, "-c", script, given=f"{call}\n{whole}\n")
    reply, rest = done.stdout.split("\n")
    assert original(json.loads(reply)["result"]["content"][0]["text"]) == LOG
    assert (rest, done.returncode) == ('{"half', 4)


@pytest.mark.skipif(sys.platform == "win32", reason="it has no process groups")
@pytest.mark.parametrize("ending", [None, signal.SIGTERM, signal.SIGKILL])
def test_a_stubborn_server_behind_a_launcher_ends_with_the_proxy(ending):
    with wrapping(server=["sh", "-c", '"$@"; exit', "launcher", *PUPPET, "stubborn"]) as client:
        client.ask("ping", {})
        client.process.send_signal(ending) if ending else client.process.stdin.close()
        # All hold stderr, so it ends only when all have.
        assert select.select([client.process.stderr], [], [], 20)[0]
        assert client.process.stderr.read() == b""


def test_small_calls_load_neither_the_library_nor_the_sdk(monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    with wrapping() as client:
        client.call(text_result("small"))
        loaded = {line.split("|")[-1].strip() for line in client.errors().splitlines()}
    assert "windowkeeper_mcp.wrap.wrapper" in loaded
    assert not loaded & {"mcp", "pydantic", "sqlite3", "toktok", "anyio"}


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "either the server's command"),
        (["--url", "http://127.0.0.1/mcp", "cat"], 2, "either the server's command"),
        (["--header", "A: b", "cat"], 2, "--header needs --url"),
        (["--url", "127.0.0.1/hunter2"], 2, "http:// or https://"),
        (["--url", "http://127.0.0.1/mcp", "--header", "Bearer hunter2"], 2, "'Name: value'"),
        (["--url", "http://127.0.0.1/mcp", "--header", "A: ${NOT_SET}"], 2, "NOT_SET is not set"),
        (["--max-tokens", "0", "cat"], 2, "--max-tokens"),
        (["no-such-server", "hunter2"], 127, "no-such-server cannot be run"),
    ],
)
def test_mistakes_are_explained_without_quoting_secrets(arguments, status, message):
    done = run(*arguments)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr
    assert "hunter2" not in done.stderr
