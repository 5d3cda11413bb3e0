import json
from contextlib import ExitStack
from dataclasses import dataclass

import httpx2
import pytest
from anyio.from_thread import start_blocking_portal

from support.upstream import PATHS, serving
from windowkeeper_mcp.proxy.forward import under
from windowkeeper_mcp.proxy.server import running

BUDGET = 3000


@dataclass
class Door:
    url: str
    send: object
    upstream: object

    def request(self, method, path, content=b"", headers=None):
        return self.send(httpx2.Request(method, self.url + path, content=content, headers=headers))

    def post(self, body, format="openai-chat", id=None, key="sk-ada", headers=()):
        """Returns what the upstream was sent."""
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        given = {"authorization": f"Bearer {key}", **dict(headers)}
        given |= {"x-windowkeeper-conversation": id} if id else {}
        self.reply = self.request("POST", PATHS.get(format, format), content, given)
        return self.upstream.received[-1]


@pytest.fixture
def upstream():
    with serving() as server:
        yield server


@pytest.fixture
def open_door(keeper, upstream):
    with ExitStack() as stack:

        def open_door(kind, **options):
            options = options or {"budget_tokens": BUDGET}
            if kind == "proxy":
                proxy = stack.enter_context(running(under(upstream.url), options, "proxy"))
                client = stack.enter_context(httpx2.Client(trust_env=False))
                door = Door(f"http://127.0.0.1:{proxy.port}", client.send, upstream)
                door.tally = proxy.tally
                return door
            if kind == "client":
                client = keeper.http_client(httpx={"trust_env": False}, **options)
                return Door(upstream.url, stack.enter_context(client).send, upstream)
            portal = stack.enter_context(start_blocking_portal())
            client = keeper.async_http_client(httpx={"trust_env": False}, **options)
            stack.callback(portal.call, client.aclose)
            return Door(upstream.url, lambda request: portal.call(client.send, request), upstream)

        yield open_door


@pytest.fixture(params=["proxy", "client", "async client"])
def door(request, open_door):
    return open_door(request.param)


@pytest.fixture
def client(open_door):
    return open_door("client")


@pytest.fixture
def proxy(open_door):
    return open_door("proxy")
