"""Both protocol versions, against an SDK server on HTTP and, for comparison, on stdio."""

import json
from http.server import BaseHTTPRequestHandler

import anyio
import pytest
from mcp import Client, StdioServerParameters

from support.wire import CLIENT
from support.wrapping import (
    SHOP,
    WRAP,
    connected,
    free_port,
    listening,
    original,
    running,
    wrapping,
)
from windowkeeper import count_tokens

VERSIONS = {"legacy": "2025-11-25", "auto": "2026-07-28"}
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": CLIENT}


@pytest.fixture(scope="module")
def url():
    port = free_port()
    with running([*SHOP, str(port)], port) as url:
        yield url


async def cancel_a_call(client):
    async def give_up(*_):
        assert not (await client.call_tool("log", {"lines": 1})).is_error  # beside the open call
        waiting.cancel()

    with anyio.CancelScope() as waiting:
        await client.call_tool("wait", {}, progress_callback=give_up)
    return (await client.call_tool("how_the_wait_ended", {})).content[0].text


@pytest.mark.parametrize("mode", VERSIONS)
@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_results_are_cut_and_progress_and_cancellation_pass(url, home, keeper, transport, mode):
    target = ["--url", url] if transport == "http" else ["--", *SHOP]
    env = {"WINDOWKEEPER_HOME": str(home)}
    server = StdioServerParameters(command=WRAP[0], args=[*WRAP[1:], *target], env=env)

    async def use():
        async with Client(server, mode=mode, read_timeout_seconds=30) as client:
            assert client.protocol_version == VERSIONS[mode]
            assert await cancel_a_call(client) == "cancelled"
            few = await client.call_tool("orders", {"count": 1})
            assert few.structured_content == {"result": [{"id": 0, "cents": 0}]}
            log = await client.call_tool("log", {"lines": 2000})
            return log, await client.call_tool("orders", {"count": 1000})

    log, orders = anyio.run(use)
    assert log.structured_content == {"result": log.content[0].text}
    assert original(log.content[0].text).count("was paid") == 2000
    (excerpt,) = orders.content
    assert orders.structured_content is None
    assert count_tokens(excerpt.text) <= 4000
    assert original(excerpt.text).count('"cents"') == 1000
    (stored,) = keeper.list_conversations().conversations
    assert stored.conversation.startswith("wrap-shop-")


@pytest.mark.parametrize("mode", VERSIONS)
def test_headers_reach_the_server_and_not_the_home(url, home, mode):
    header = [
        "--header",
        "Authorization: Bearer hunter2-hunter2",
        "--header",
        "X-Home: ${WINDOWKEEPER_HOME}",
    ]
    with connected([*WRAP, "--url", f"{url}?key=hunter3", *header], mode=mode) as ask:
        ask("list_tools")
        seen = json.loads(ask("call_tool", "headers", {"region": "eu"}).content[0].text)
        assert original(ask("call_tool", "log", {"lines": 2000}).content[0].text)
    assert (seen["authorization"], seen["x-home"]) == ("Bearer hunter2-hunter2", str(home))
    assert seen["mcp-protocol-version"] == VERSIONS[mode]
    assert seen.get("mcp-param-region") == ("eu" if mode == "auto" else None)
    assert not [path for path in home.rglob("*.*") if b"hunter" in path.read_bytes()]


def test_a_client_outlives_the_server_s_restart():
    port = free_port()
    shop = [*SHOP, str(port)]
    with wrapping("--url", f"http://127.0.0.1:{port}/mcp", server=[]) as client:
        with running(shop, port):
            client.send("initialize", **HELLO)
            assert "result" in client.receive()
        client.send("ping")
        assert "HTTP request failed" in client.receive()["error"]["message"]
        with running(shop, port):
            for lines in (1, 2, 3):
                client.send("tools/call", name="log", arguments={"lines": lines})
            replies = sorted((client.receive() for _ in range(3)), key=lambda reply: reply["id"])
            assert [r["result"]["content"][0]["text"].count("\n") for r in replies] == [1, 2, 3]
            assert "a new one is opened" in client.errors()
            assert client.process.returncode == 0


def test_a_refused_credential_is_named_as_the_cause():
    class Refusing(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_error(401)

    with listening(Refusing) as url, wrapping("--url", url, server=[]) as client:
        client.send("initialize")
        assert "error" in client.receive()
        assert "401 Unauthorized: see --header" in client.errors()


def test_a_request_that_the_sdk_cannot_send_fails_alone(url):
    with wrapping("--url", url, server=[]) as client:
        for value in ("\ud83d", json.loads("[" * 400 + "]" * 400)):
            client.send("tools/call", name="log", arguments={"lines": value})
            assert "not sent" in client.receive()["error"]["message"]
        client.send("initialize", **HELLO)
        assert "result" in client.receive()
