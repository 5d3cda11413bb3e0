import json
import re
import socket
import subprocess
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

import anyio
import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from support.over_http import HEADERS, TOKEN, call, exchange, serving_http, status
from support.stdio import COMMAND
from support.tools import ROOT
from support.wrapping import LOG, listening, npm_program
from windowkeeper import WindowKeeper

# The suite's other scenarios want its own tools, prompts and resources, or features we lack.
SCENARIOS = ["server-initialize", "ping", "tools-list", "tools-call-error", "prompts-list"]
SCENARIOS += ["completion-complete", "dns-rebinding-protection"]


@pytest.fixture(scope="module")
def served_home(tmp_path_factory):
    return tmp_path_factory.mktemp("wk")


@pytest.fixture(scope="module")
def url(served_home):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WINDOWKEEPER_HOME", str(served_home))
        patch.setenv("WINDOWKEEPER_TOKEN", TOKEN)
        patch.setenv("CLAUDE_CODE_SESSION_ID", "of-the-shell-that-started-it")
        with serving_http("--http", "0", "--allow-host", "keeper.example") as url:
            patch.undo()
            yield url


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_an_agent_loop_compacts_and_follows_a_marker(url, mode):
    use = {"type": "tool_use", "id": "t1", "name": "logs", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "t1", "content": LOG}
    messages = [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]

    async def loop():
        async with (
            httpx2.AsyncClient(headers=HEADERS) as http,
            Client(streamable_http_client(url, http_client=http), mode=mode) as client,
        ):
            await client.call_tool("append_messages", {"conversation": mode, "messages": messages})
            await client.call_tool("compact_window", {"conversation": mode, "budget_tokens": 500})
            window = (await client.call_tool("get_window", {"conversation": mode})).content[0].text
            path = re.search(r"-> (\S+\.txt)", window)[1]
            return await client.call_tool("read_elided", {"path": f"{path}:700"})

    assert anyio.run(loop).content[0].text == LOG.splitlines(keepends=True)[699]


def test_the_example_in_the_docs_runs(url, monkeypatch):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/http.md").read_text(), re.DOTALL)[1]
    monkeypatch.setenv("WINDOWKEEPER_TOKEN", TOKEN)
    printed = []
    exec(example.replace("http://127.0.0.1:8080/mcp", url), {"print": printed.append})
    assert "conversations" in json.loads(printed[0])


def test_it_binds_loopback_and_wants_the_token_on_every_path(url):
    assert url.startswith("http://127.0.0.1:")
    assert status(url) == status(url, Authorization=f"bearer {TOKEN}") == 200
    for wrong in (None, "Bearer", TOKEN, f"Basic {TOKEN}", f"Bearer {TOKEN}x", "Bearer é"):
        assert status(url, Authorization=wrong) == 401
    assert status(url.replace("/mcp", "/other"), Authorization=None) == 401


def test_host_and_origin_are_checked(url):
    for name in ("localhost:9", "[::1]", "keeper.example", socket.gethostname()):
        assert status(url, Host=name, Origin=f"https://{name}") == 200
    for name in ("other.example", "localhost.other.example", "keeper.example:1.other.example"):
        assert status(url, Host=name) == 421
        assert status(url, Origin=f"http://{name}") == 403
    assert status(url, Origin="null") == 403


def test_it_takes_what_stdio_takes(url, served_home):
    texts = ["five MB " * 650_000, "cut \ud83d, whole 😀, spelt \\ud83d"]
    messages = [{"role": "user", "content": text} for text in texts]
    messages[1]["deep"] = json.loads("[" * 199 + "]" * 199)
    call(url, "append_messages", conversation="large", messages=messages)
    with WindowKeeper(served_home) as keeper:
        assert keeper.export("large") == messages


def test_a_caller_is_never_taken_for_the_session_that_started_the_server(url):
    call(
        url,
        "append_messages",
        conversation="claude-code:of-the-shell-that-started-it",
        messages=[{"role": "user", "content": "hi"}],
    )
    assert "give `conversation`" in call(url, "list_dropped_tools")


def test_it_makes_a_private_token_once(home, monkeypatch):
    monkeypatch.setenv("WINDOWKEEPER_TOKEN", "")
    with serving_http("--http", "localhost:0") as url:
        token = (home / "token").read_text().strip()
        assert (status(url), status(url, Authorization=f"Bearer {token}")) == (401, 200)
    assert [path.stat().st_mode & 0o077 for path in (home, home / "token")] == [0, 0]
    (home / "token").write_bytes(f"\ufeff{token}\r\n".encode())
    with serving_http("--http", "0") as url:
        assert status(url, Authorization=f"Bearer {token}") == 200


def test_idle_conversations_expire_as_it_starts(home):
    with WindowKeeper(home, clock=lambda: 0) as past:
        past.append_messages("old", [{"role": "user", "content": "hi"}])
    with WindowKeeper(home) as keeper:
        keeper.append_messages("new", [{"role": "user", "content": "hi"}])
        (home / "config.toml").write_text("expire_days = 30")
        subprocess.run([*COMMAND, "serve"], stdin=subprocess.DEVNULL, check=True)
        assert [c.conversation for c in keeper.list_conversations().conversations] == ["new"]


def test_what_keeps_it_from_starting_is_explained(url, home):
    def refusal(*options):
        done = subprocess.run(
            [*COMMAND, "serve", *options], capture_output=True, text=True, timeout=60
        )
        assert done.returncode
        assert "Traceback" not in done.stderr
        return done.stderr

    assert "such as 8080" in refusal("--http", "70000")
    assert "needs --http" in refusal("--allow-host", "keeper.example")
    assert "cannot listen on" in refusal("--http", urlsplit(url).netloc)
    (home / "token").write_text("\n")
    assert "holds no token" in refusal("--http", "0")


@pytest.fixture(scope="module")
def url_with_token(url):
    """The conformance suite cannot send a token, so this adds one and changes nothing else."""

    class Forwarding(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            headers = {**self.headers, "Authorization": HEADERS["Authorization"]}
            response, content = exchange(url, body, headers, self.command)
            self.send_response_only(response.status)
            for header in response.getheaders():
                self.send_header(*header)
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_DELETE = forward

    with listening(Forwarding) as address:
        yield f"{address}/mcp"


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_conformance(url_with_token, scenario, tmp_path):
    command = [
        *npm_program("conformance"),
        "server",
        "--url",
        url_with_token,
        "--scenario",
        scenario,
    ]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=60)
    assert done.returncode == 0, done.stdout
    assert re.search(r"Passed: ([1-9])/\1, 0 failed, 0 warnings", done.stdout), done.stdout
