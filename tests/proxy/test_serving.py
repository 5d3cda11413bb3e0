"""The proxy as an HTTP server: streams, failures, and who may come in."""

import socket
import threading
from contextlib import closing
from http.client import HTTPConnection

import httpx2
import pytest
from click.testing import CliRunner

from support.chat import user
from support.proxying import listening, start_proxy
from support.stored import history
from support.upstream import PATHS, Answer, serving
from windowkeeper_mcp.main import main
from windowkeeper_mcp.proxy.forward import under
from windowkeeper_mcp.proxy.server import running
from windowkeeper_mcp.tenants import Tenants

CHAT = PATHS["openai-chat"]
HELLO = {"messages": [user("Hello.")]}
PATIENCE = 20  # seconds; only a failing test waits so long


def stream(door, body=HELLO):
    return door.send(httpx2.Request("POST", door.url + CHAT, json=body), stream=True)


@pytest.mark.parametrize("kind", ["proxy", "client"])
def test_no_chunk_is_held_back(open_door, upstream, kind):
    arrived = threading.Semaphore(0)

    def chunks():
        for chunk in (b"data: {", b'"usage": {', b"}}\n\n"):
            yield chunk
            assert arrived.acquire(timeout=PATIENCE)

    upstream.model, seen = lambda _: Answer(chunks()), []
    for chunk in stream(open_door(kind)).iter_raw():
        seen.append(chunk)
        arrived.release()
    assert seen == [b"data: {", b'"usage": {', b"}}\n\n"]


def test_a_client_that_leaves_in_mid_stream_stops_the_upstream(proxy, upstream):
    upstream.model = lambda _: Answer(iter(lambda: b"data: more\n\n", None))
    reply = stream(proxy)
    next(chunks := reply.iter_raw())
    chunks.close()
    reply.close()
    assert upstream.hung_up.wait(PATIENCE)


def test_a_client_that_leaves_before_the_reply_stops_the_upstream():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        route = under(f"http://127.0.0.1:{silent.getsockname()[1]}")
        with running(route, {"budget_tokens": 99}, "proxy") as proxy:
            with socket.create_connection(("127.0.0.1", proxy.port)) as client:
                client.sendall(b"POST /x HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1\r\n\r\n.")
                onward, _ = silent.accept()
            onward.settimeout(PATIENCE)
            with onward, onward.makefile("rb") as received:
                assert received.read().startswith(b"POST /x")  # to the end of the connection


def test_a_reply_that_breaks_off_does_not_look_whole(proxy, upstream, capfd):
    def chunks():
        yield b"data: {}\n\n"
        raise ConnectionError

    upstream.model = lambda _: Answer(chunks())
    with pytest.raises(httpx2.RemoteProtocolError):
        stream(proxy).read()
    assert capfd.readouterr() == ("", "")


def test_one_conversations_cut_does_not_stall_anothers_stream(upstream, home, monkeypatch):
    from windowkeeper.strategies import distill

    cutting, streamed, cut = threading.Event(), threading.Event(), distill.Cut

    def slow_cut(*arguments):
        cutting.set()
        assert streamed.wait(PATIENCE)
        return cut(*arguments)

    monkeypatch.setattr(distill, "Cut", slow_cut)
    with running(under(upstream.url), {"budget_tokens": 3000}, "proxy") as proxy:
        url = f"http://127.0.0.1:{proxy.port}{CHAT}"
        long = threading.Thread(target=lambda: httpx2.post(url, json={"messages": history()}))
        long.start()
        assert cutting.wait(PATIENCE)
        assert httpx2.post(url, json=HELLO).content == b"{}"
        streamed.set()
        long.join()
    assert (proxy.tally.managed, proxy.tally.cuts) == (2, 1)


def test_an_upstream_that_is_down():
    with serving() as gone:
        pass
    with running(under(gone.url), {"budget_tokens": 99}, "proxy") as proxy:
        reply = httpx2.post(f"http://127.0.0.1:{proxy.port}{CHAT}?key=secret", json=HELLO)
    assert reply.status_code == 502
    assert reply.json()["error"]["message"].endswith("127.0.0.1 did not answer (ConnectError)")


def test_a_chunked_upload_is_managed(proxy, upstream, keeper):
    chunks = [b'{"messages": [{"role": "user", ', b'"content": "Hello."}]}']
    proxy.request("POST", CHAT, iter(chunks), {"x-windowkeeper-conversation": "c"})
    assert upstream.received[0].content == b"".join(chunks)
    assert keeper.export("c") == HELLO["messages"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"connection": "Upgrade", "upgrade": "websocket"}, 426),
        ({"host": "rebound.example"}, 421),
        ({"origin": "https://page.example"}, 403),
        ({"x-windowkeeper-token": "wrong"}, 401),
    ],
)
def test_refusals_never_reach_the_upstream(proxy, upstream, headers, status):
    assert proxy.request("GET", "/v1/responses", headers=headers).status_code == status
    assert upstream.received == []


@pytest.mark.parametrize("path", ["/../admin", "/v1/%2e%2e/%2E./admin"])
def test_no_path_leads_out_of_the_upstreams_own(proxy, upstream, path):
    with closing(HTTPConnection(proxy.url.removeprefix("http://"))) as client:
        client.request("GET", path)
        assert (client.getresponse().status, upstream.received) == (400, [])


def test_headers_about_the_connection_end_at_the_proxy(proxy):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAEA"}
    assert not any(name in proxy.post(HELLO, headers=offer).headers for name in offer)


def test_a_tenants_damaged_store_stops_no_request(proxy, keeper, home):
    token = Tenants().add("ada")
    (home / "tenants" / "ada" / "windowkeeper.db").write_bytes(b"damaged" * 999)
    sent = proxy.post(HELLO, id="c", headers={"x-windowkeeper-token": token})
    assert (sent.body, keeper.unmanaged_calls()) == (HELLO, {"store-unusable": 1})
    assert "windowkeeper" not in str(sent.headers).lower()


def test_a_redirect_is_the_clients_to_follow(proxy, upstream):
    upstream.model = lambda _: Answer(status=307, headers=[("Location", "/elsewhere")])
    proxy.post(HELLO)
    assert (proxy.reply.status_code, len(upstream.received)) == (307, 1)


@pytest.mark.parametrize(
    ("base", "target", "url"),
    [
        ("http://a/", "/v1/x?b=1", "http://a/v1/x?b=1"),
        ("https://a:8/openai?api-version=1", "/x?b", "https://a:8/openai/x?api-version=1&b"),
        ("http://a", "@b/x", "http://a/@b/x"),
        ("http://a", "http://b/x", "http://a/http://b/x"),
    ],
)
def test_a_path_stays_under_the_upstream(base, target, url):
    assert under(base)(target, {}) == url


def test_a_tenants_token_opens_its_own_store(proxy, upstream, keeper):
    tenants = Tenants()
    ada, bob = tenants.add("ada"), tenants.add("bob")
    sent = proxy.post(HELLO, id="c", headers={"x-windowkeeper-token": ada})
    assert sent.headers["authorization"] == "Bearer sk-ada"
    proxy.post({"messages": [user("Bob's.")]}, id="c", key=bob, headers={"x-api-key": "sk-bob"})
    assert not [sent for sent in upstream.received if "wk_" in str(sent.headers)]
    with tenants.keeper("ada") as hers, tenants.keeper("bob") as his:
        assert (hers.export("c"), his.export("c")) == (HELLO["messages"], [user("Bob's.")])
    tenants.remove("bob")
    proxy.post(HELLO, id="c", key=bob)
    assert proxy.reply.status_code == 401
    assert keeper.find_conversation("c") is None


def test_beyond_loopback_the_command_wants_a_token(upstream, home, keeper):
    flags = ["--listen", "0.0.0.0:0", "--budget-tokens", "3000"]
    with serving() as trap:
        started = start_proxy(upstream.url, *flags, HTTP_PROXY=trap.url, NO_PROXY="")
        with listening(started) as proxy:
            url, body = proxy.url + CHAT, {"messages": history()}
            refused = httpx2.post(url, json=body, headers={"authorization": "Bearer sk-ada"})
            token = {"x-windowkeeper-token": (home / "token").read_text().strip()}
            assert httpx2.post(url, json=body, headers=token).status_code == 200
            httpx2.post(url, content=b"{", headers=token)
            assert "not encrypted" in proxy.stderr.readline()
            assert "forwarded unchanged (unknown-body)" in proxy.stderr.readline()
    assert refused.status_code == 401
    assert "X-Windowkeeper-Token" in refused.text
    assert (len(upstream.received), trap.received) == (2, [])
    assert upstream.received[0].body != body
    assert "x-windowkeeper-token" not in upstream.received[0].headers


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--upstream api.openai.com --listen 0 --budget-tokens 9", "must be a URL"),
        ("--upstream https://ada:key@a --listen 0 --budget-tokens 9", "with no key"),
        ("--upstream http://a --listen x --budget-tokens 9", "8080"),
        ("--upstream http://a --listen 0", "proxy: --budget-tokens"),
    ],
)
def test_bad_flags(flags, said):
    outcome = CliRunner().invoke(main, ["proxy", *flags.split()])
    assert outcome.exit_code
    assert said in outcome.output
