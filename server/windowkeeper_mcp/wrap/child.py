"""A server on stdio: starting it, relaying its lines, and ending it when the proxy ends."""

from __future__ import annotations

import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from windowkeeper_mcp.wrap.proxy import Proxy

Child = subprocess.Popen[bytes]

GRACE = 2.0  # seconds between asking the child to end and insisting
LAST_REPLIES = 30.0  # seconds for the requests that are open when the client's input ends
PR_SET_PDEATHSIG = 1


def start(command: Sequence[str]) -> Child:
    program = shutil.which(command[0]) or command[0]  # on Windows, `npx` is npx.cmd
    pipe = subprocess.PIPE
    return subprocess.Popen([program, *command[1:]], stdin=pipe, stdout=pipe, preexec_fn=_tether())


def _tether() -> Callable[[], object] | None:
    """Has Linux kill the child if the proxy is killed. Elsewhere it just sees its input end."""
    if sys.platform != "linux":
        return None
    import ctypes

    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def relay(child: Child, proxy: Proxy) -> int:
    """Runs until the child ends, and returns its exit status as a shell would."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: _in_background(_stop, child, received))
    _in_background(_pass_requests, child, proxy)
    replies = _in_background(_pass_replies, child, proxy)
    status = child.wait()
    # A process that the child left behind may hold its output open for ever.
    replies.join(GRACE)
    while replies.is_alive() and proxy.writing.locked():
        replies.join(GRACE)
    proxy.finish()
    return status if status >= 0 else 128 - status


def _pass_requests(child: Child, proxy: Proxy) -> None:
    assert child.stdin
    with suppress(OSError), child.stdin:
        for line in proxy.from_client():
            child.stdin.write(line)
            child.stdin.flush()
    deadline = time.monotonic() + LAST_REPLIES
    while proxy.traffic.has_open_requests() and time.monotonic() < deadline:
        time.sleep(0.05)
    time.sleep(GRACE)
    _stop(child, signal.SIGTERM)


def _pass_replies(child: Child, proxy: Proxy) -> None:
    assert child.stdout
    for line in child.stdout:
        proxy.from_server(line)


def _stop(child: Child, number: int) -> None:
    with suppress(ValueError):  # Windows cannot send SIGINT, but its console already has
        child.send_signal(number)
    time.sleep(GRACE)
    child.kill()


def _in_background(target: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=arguments, daemon=True)
    thread.start()
    return thread
