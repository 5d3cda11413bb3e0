"""Running the program as a shell would: on our terminal, with our signals, for its status."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from windowkeeper_mcp.wrap.batch_files import batch_command_line, is_batch_file

FROM_KEYBOARD = ("SIGINT", "SIGQUIT", "SIGBREAK")
PASSED = (*FROM_KEYBOARD, "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
WAKE_SECONDS = 0.1


def status_of(command: Sequence[str], env: Mapping[str, str]) -> int:
    """Waits for the program. If a signal ends it, the status is 128 plus the signal's number."""
    children: list[subprocess.Popen[bytes]] = []
    early: list[int] = []

    def pass_on(number: int, _: object) -> None:
        if not children:
            early.append(number)
        # The terminal has sent it to the program too, and a second Ctrl-C often means "quit".
        elif not (signal.Signals(number).name in FROM_KEYBOARD and _has_keyboard()):
            children[0].send_signal(number)

    for number in signal.Signals:
        # What is ignored, as under nohup, stays so for the program.
        if number.name in PASSED and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, pass_on)
    # Open files pass on too, such as the pipe behind a shell's `<(…)`.
    children.append(subprocess.Popen(found(command), env=env, close_fds=False))
    for waiting in early:
        children[0].send_signal(waiting)
    # A signal may land on the proxy's thread, and its handler then runs only once this one wakes.
    while (status := children[0].poll()) is None:
        with suppress(subprocess.TimeoutExpired):
            children[0].wait(WAKE_SECONDS)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # one Ctrl-C too many must not change the status
    return 128 - status if status < 0 else status


def found(command: Sequence[str]) -> list[str] | str:
    """Windows does not look for the .cmd files that npm installs, and has cmd.exe run them."""
    words = [shutil.which(command[0]) or command[0], *command[1:]]
    return batch_command_line(words) if is_batch_file(words[0]) else words


def _has_keyboard() -> bool:
    if os.name == "nt":
        return True
    with suppress(OSError), Path("/dev/tty").open("rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
