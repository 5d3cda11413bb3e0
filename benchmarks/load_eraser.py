"""Erasures that are killed halfway, for load.py. It needs `fork`."""

import json
import os
import signal
import subprocess
import sys
import threading

from windowkeeper_mcp.tenants import Tenants


class Eraser:
    """A process that forks for each erasure, so that a kill costs no new start."""

    def __init__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen([sys.executable, __file__], **pipes)
        self.lock = threading.Lock()
        self.process.stdout.readline()  # it has loaded the library

    def is_killed(self, tenant, conversation, seconds):
        """Erases it, and is killed if that takes longer than this."""
        with self.lock:
            print(json.dumps([tenant, conversation, seconds]), file=self.process.stdin, flush=True)
            status = int(self.process.stdout.readline())
        if status not in (0, -signal.SIGALRM):
            raise RuntimeError(f"an erasure failed with status {status}")
        return status != 0

    def close(self):
        self.process.communicate()


def erase(tenant, conversation, seconds):
    keeper = Tenants().keeper(tenant)
    keeper.find_conversation(conversation)  # opens the store before the clock starts
    signal.setitimer(signal.ITIMER_REAL, seconds)  # with no handler, its signal kills at once
    keeper.forget(conversation)
    os._exit(0)


if __name__ == "__main__":
    import windowkeeper.keeper  # noqa: F401  # once, and not in each fork

    print(flush=True)
    for line in sys.stdin:
        if not (child := os.fork()):
            erase(*json.loads(line))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
