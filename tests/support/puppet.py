"""A server that does as each request says, so that a test can choose every byte of its output."""

import json
import signal
import sys
import threading
import time

WRITING = threading.Lock()


def answer(request):
    params = request.get("params", {})
    orders = params.get("_meta", {})
    time.sleep(orders.get("sleep", 0))
    reply = {"jsonrpc": "2.0", "id": request["id"], "result": orders.get("result", {})}
    with WRITING:
        sys.stdout.buffer.write(orders.get("line", json.dumps(reply) + "\n").encode())
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    if "stubborn" in sys.argv:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    for line in sys.stdin.buffer:
        if "id" in (request := json.loads(line)):
            threading.Thread(target=answer, args=[request]).start()
    if "stubborn" in sys.argv:
        time.sleep(60)
