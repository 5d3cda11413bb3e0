"""Running a mock server for the length of a test."""

import threading
from contextlib import contextmanager


@contextmanager
def in_background(server):
    """Serves in a thread, and gives the server its `url`."""
    with server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
