"""Running the proxy: in the foreground, or in a thread beside another program."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from windowkeeper import Tally, WindowKeeper
from windowkeeper_mcp.guard import Guard
from windowkeeper_mcp.listening import listen
from windowkeeper_mcp.proxy.forward import Forwarder, Route
from windowkeeper_mcp.proxy.gate import Gate

LOCK_SECONDS = 5  # after this long a wait for the store, a request goes on unmanaged
SHUTDOWN_SECONDS = 5


@dataclass(frozen=True)
class Running:
    port: int
    keeper: WindowKeeper
    tally: Tally


def server_of(app: ASGIApp) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        interface="asgi3",
        log_config=None,
        log_level="critical",  # an access log would have the keys that some clients put in the URL
        ws="none",
        lifespan="off",
        proxy_headers=False,
        server_header=False,
        date_header=False,
        timeout_keep_alive=620,  # longer than clients keep a connection, so they never race us
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    return uvicorn.Server(config)


@contextmanager
def running(route: Route, options: Mapping[str, Any], door: str) -> Iterator[Running]:
    """A proxy on a free loopback port, in a thread. It prints nothing."""
    keeper = WindowKeeper(lock_timeout_seconds=LOCK_SECONDS)
    guard = Guard(keeper, None, lock_timeout_seconds=LOCK_SECONDS)
    gate, listener = Gate(keeper, guard, options, door), listen("127.0.0.1", 0)
    server = server_of(Forwarder(route, gate))
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    thread.start()
    try:
        yield Running(listener.getsockname()[1], keeper, gate.tally)
    finally:
        server.should_exit = True
        thread.join()
        keeper.close()
