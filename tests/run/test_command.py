"""`run` as a shell sees it: statuses, signals, the terminal and the last line."""

import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from support.provider_api import Reply
from support.stdio import COMMAND

RUN = [*COMMAND, "run", "--budget-tokens", "3000", "--"]
AGENT = """
import json, os, urllib.request

def post(body):
    url = os.environ["OPENAI_BASE_URL"] + "/responses"
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(url, json.dumps({"model": "m", **body}).encode(), headers)
    return json.load(urllib.request.urlopen(request))["output"]

history = [{"role": "user", "content": "Weigh."}]
for step in range(6):
    history += post({"input": history})
    text = "\\n".join(f"crate {step}-{n} weighs {n * 37 % 991} kg" for n in range(100))
    call_id = history[-1]["call_id"]
    history.append({"type": "function_call_output", "call_id": call_id, "output": text})
post({"input": "More.", "previous_response_id": "resp_1"})
print("done")
"""
COUNTING = """
import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM])
print("ready", os.isatty(0), os.isatty(1), flush=True)
seen = 0
while signal.sigwait([signal.SIGINT, signal.SIGTERM]) == signal.SIGINT:
    seen += 1
    print("interrupted", flush=True)
raise SystemExit(40 + seen)
"""


def test_it_ends_with_one_line_of_what_it_saved(account, serve):
    api = serve(lambda _: Reply(calls=[("weigh", {})]))
    env = account.env | {"OPENAI_BASE_URL": f"{api.url}/v1", "HTTP_PROXY": api.url}
    command = [*RUN, sys.executable, "-c", AGENT]
    done = subprocess.run(command, env=env, cwd=account.project, capture_output=True, text=True)

    assert (done.returncode, done.stdout, api.faults) == (0, "done\n", [])
    line = re.fullmatch(
        r"windowkeeper: 6 model calls managed, [1-5] cuts?\. Saved (\S+) of (\S+) prompt tokens\. "
        r"Estimated bill: .*\. Forwarded unchanged: 1 history-with-provider\.\n",
        done.stderr,
    )
    saved, whole = (int(number.replace(",", "")) for number in line.groups())
    assert 0 < whole - saved <= 6 * 3000 < whole


@pytest.mark.parametrize(("script", "status"), [("exit 3", 3), ("kill -KILL $$", 137)])
def test_status_input_and_open_files_pass_through(account, script, status):
    extra, writer = os.pipe()
    os.write(writer, b" and more")
    os.close(writer)
    command = [*RUN, "/bin/sh", "-c", f"/bin/cat - /dev/fd/{extra}; {script}"]
    options = {"env": account.env, "input": "typed", "pass_fds": [extra], "text": True}
    done = subprocess.run(command, capture_output=True, **options)
    os.close(extra)
    assert (done.returncode, done.stdout) == (status, "typed and more")
    assert done.stderr == "windowkeeper: No model call came through the proxy.\n"


def test_signals_reach_the_program(account):
    options = {"env": account.env, "stdout": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen([*RUN, sys.executable, "-c", COUNTING], **options) as run:
        run.stdout.readline()
        run.send_signal(signal.SIGINT)
        assert run.stdout.readline() == b"interrupted\n"
        run.terminate()
        assert run.wait(60) == 41


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets `kill` choose a thread")
def test_a_signal_that_lands_on_the_proxys_thread_is_passed_on(account):
    options = {"env": account.env, "stdout": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen([*RUN, sys.executable, "-c", COUNTING], **options) as run:
        try:
            run.stdout.readline()
            threads = {int(task.name) for task in Path(f"/proc/{run.pid}/task").iterdir()}
            os.kill(min(threads - {run.pid}), signal.SIGTERM)
            assert run.wait(20) == 40
        finally:
            with suppress(ProcessLookupError):
                os.killpg(run.pid, signal.SIGKILL)


def test_on_a_terminal_ctrl_c_arrives_once(account):
    ours, theirs = pty.openpty()
    on_terminal = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
    command = [sys.executable, "-c", on_terminal, *RUN, sys.executable, "-c", COUNTING]
    with (
        subprocess.Popen(command, env=account.env, stdin=theirs) as run,
        os.fdopen(ours, "rb") as screen,
    ):
        os.close(theirs)
        assert screen.readline() == b"ready True True\r\n"
        run.send_signal(signal.SIGSTOP)  # so that a second SIGINT could not merge with the first
        os.write(ours, b"\x03")
        assert screen.readline().endswith(b"interrupted\r\n")
        run.send_signal(signal.SIGCONT)
        run.terminate()
        assert run.wait(60) == 41


@pytest.mark.parametrize(
    ("arguments", "status", "reason"),
    [
        (["--budget-tokens", "9", "claude", "-p", "Go."], 1, "windowkeeper install claude-code"),
        (["--budget-tokens", "9", "nothing"], 127, "nothing: no such program"),
        (["--budget-tokens", "9", "./notes.txt"], 126, "cannot start ./notes.txt"),
        (["--", "/bin/touch", "started"], 1, "run: --budget-tokens is missing"),
    ],
)
def test_what_it_does_not_start(account, arguments, status, reason):
    (account.project / "notes.txt").touch()
    assert reason in account.windowkeeper("run", *arguments, status=status)
    assert not (account.project / "started").exists()
