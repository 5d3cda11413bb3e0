"""`windowkeeper proxy` as a process of its own."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager


def start_proxy(upstream, *flags, home=None, **environment):
    command = [sys.executable, "-m", "windowkeeper_mcp", "proxy", "--upstream", upstream, *flags]
    environment |= {"WINDOWKEEPER_HOME": str(home)} if home else {}
    return subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | environment
    )


@contextmanager
def listening(process):
    """Gives the process a `port` and a `url` once it has them, and ends it afterwards."""
    with process:
        try:
            process.said = process.stderr.readline()
            process.port = int(re.search(r"Listening on http://[\d.]+:(\d+)", process.said)[1])
            process.url = f"http://127.0.0.1:{process.port}"
            yield process
        finally:
            process.kill()
