"""A user's account in a temporary folder, and a scripted model API for the hosts that run in it."""

import json
import subprocess
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.loopback import in_background
from support.stdio import COMMAND
from support.tools import installed


class Account:
    def __init__(self, folder, store):
        self.home, self.project = folder / "user", folder / "project"
        self.home.mkdir()
        self.project.mkdir()
        self.env = {"HOME": str(self.home), "WINDOWKEEPER_HOME": str(store), "PATH": ""}

    def add_real_hosts(self):
        programs = installed("hosts/node_modules/.bin/node", "hosts.sh").parent
        self.env["PATH"] = f"{programs}:/usr/bin:/bin"

    def write(self, name, text):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def run(self, *command, status=0, **env):
        """What the command printed: on stdout, or on stderr too if it was meant to fail."""
        done = subprocess.run(
            [str(word) for word in command],
            env=self.env | env,
            cwd=self.project,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=180,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr * bool(status)

    def windowkeeper(self, *arguments, **options):
        return self.run(*COMMAND, *arguments, **options)


@contextmanager
def model_api(*steps):
    """Yields its address and the requests. A step maps a request to the events that answer it."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            events = steps[min(len(requests), len(steps)) - 1](requests[-1])
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            self.wfile.write("".join(f"data: {json.dumps(e)}\n\n" for e in events).encode())

        def log_message(self, *_):
            pass

    with in_background(ThreadingHTTPServer(("127.0.0.1", 0), Handler)) as server:
        yield server.url, requests
