"""A server on stdio: starting it, relaying its lines, and ending it when the wrapper ends."""

from __future__ import annotations

import os
import shutil
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from subprocess import DEVNULL, PIPE, STDOUT, Popen
from typing import TYPE_CHECKING

from windowkeeper_mcp.wrap.batch_files import batch_command_line, is_batch_file

if TYPE_CHECKING:
    from windowkeeper_mcp.wrap.wrapper import Wrapper

GRACE = 2.0  # seconds between asking the child to end and insisting
LAST_REPLIES = 30.0  # seconds for the requests that are open when the client's input ends
TICK = 0.05  # seconds
# Its input ends when the wrapper does, however that happens. It then kills its process group.
TETHER = ["/bin/sh", "-c", "trap '' INT TERM; read _; kill -s KILL 0"]


class Child:
    """A server, with what it starts: behind `npx` or a script, the real one is a grandchild."""

    def __init__(self, command: Sequence[str]) -> None:
        program = shutil.which(command[0]) or command[0]  # on Windows, `npx` is npx.cmd
        arguments: str | list[str] = [program, *command[1:]]
        self._group = None
        if sys.platform != "win32":
            self._tether = Popen(TETHER, stdin=PIPE, stdout=DEVNULL, stderr=STDOUT, process_group=0)
            self._group = self._tether.pid
        elif is_batch_file(program):
            arguments = batch_command_line(arguments)
        self.process = Popen(arguments, stdin=PIPE, stdout=PIPE, process_group=self._group)

    def stop(self, number: int) -> None:
        with suppress(OSError, ValueError):  # Windows cannot send SIGINT, but its console has
            if self._group:
                os.killpg(self._group, number)
            else:
                self.process.send_signal(number)
        time.sleep(GRACE)
        self.process.kill()


def relay(child: Child, wrapper: Wrapper) -> int:
    """Runs until the child ends, and returns its exit status as a shell would."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: _in_background(child.stop, received))
    _in_background(_pass_requests, child, wrapper)
    passing = threading.Lock()
    replies = _in_background(_pass_replies, child, wrapper, passing)
    status = child.process.wait()
    # A process that the child left behind may hold its output open for ever. Time spent on
    # the lines that have come, or on a client that is slow to read them, does not count.
    waited = 0.0
    while replies.is_alive() and waited < GRACE:
        replies.join(TICK)
        waited += 0 if passing.locked() else TICK
    passing.acquire()  # so that the exit cuts no line in two
    wrapper.finish()
    return status if status >= 0 else 128 - status


def _pass_requests(child: Child, wrapper: Wrapper) -> None:
    assert child.process.stdin
    with suppress(OSError), child.process.stdin:
        for line in wrapper.from_client():
            child.process.stdin.write(line)
            child.process.stdin.flush()
    deadline = time.monotonic() + LAST_REPLIES
    while wrapper.traffic.has_open_requests() and time.monotonic() < deadline:
        time.sleep(TICK)
    time.sleep(GRACE)
    child.stop(signal.SIGTERM)


def _pass_replies(child: Child, wrapper: Wrapper, passing: threading.Lock) -> None:
    assert child.process.stdout
    for line in child.process.stdout:
        with passing:
            wrapper.from_server(line)


def _in_background(target: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=arguments, daemon=True)
    thread.start()
    return thread
