"""One question to `codex app-server`, which knows Codex's config and login as Codex does."""

from __future__ import annotations

import json
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from windowkeeper_mcp.run.child import found

PATIENCE_SECONDS = 120  # `npx` may have to fetch Codex first


class NoAnswer(Exception):
    """Holds Codex's own words."""


def ask(codex: Sequence[str], env: Mapping[str, str], method: str) -> Any:
    client = {"clientInfo": {"name": "windowkeeper", "version": "1"}}
    messages = [
        {"id": "start", "method": "initialize", "params": client},
        {"method": "initialized"},
        {"id": "question", "method": method, "params": {}},
    ]
    with tempfile.TemporaryFile() as log:
        command, pipe = found([*codex, "app-server"]), subprocess.PIPE
        with subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe, stderr=log) as server:
            timer = threading.Timer(PATIENCE_SECONDS, server.terminate)
            timer.start()
            try:
                answer = _exchange(server, messages)
            finally:
                timer.cancel()
        if "result" in answer:
            return answer["result"]
        log.seek(0)
        said = answer.get("error", {}).get("message") or log.read().decode(errors="replace")
        raise NoAnswer(said.strip() or "`codex app-server` gave no answer")


def _exchange(server: subprocess.Popen[bytes], messages: Sequence[object]) -> dict[str, Any]:
    """The server drops what it has not answered when its input ends, so that stays open."""
    assert server.stdin and server.stdout
    with suppress(BrokenPipeError, ValueError), server.stdin:
        server.stdin.write("".join(f"{json.dumps(message)}\n" for message in messages).encode())
        server.stdin.flush()
        for line in server.stdout:
            if (answer := json.loads(line)).get("id") == "question":
                return dict(answer)
    return {}
