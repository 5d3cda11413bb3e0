"""The real Codex CLI against a scripted model API."""

import json
import subprocess
import threading
from contextlib import contextmanager
from itertools import count

from support.hosts import model_api

CONFIG = """\
model = "gpt-5.5"  # one that calls tools directly
model_provider = "mock"
analytics.enabled = false
check_for_update_on_startup = false
features.plugins = false

[model_providers.mock]
name = "mock"
env_key = "MOCK_KEY"
wire_api = "responses"
"""
_ids = count(1)


def step(item):
    usage = {"input_tokens": 100, "output_tokens": 5, "total_tokens": 105}
    return lambda _: [
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"r{next(_ids)}", "usage": usage}},
    ]


def call(tool, namespace="mcp__windowkeeper", **arguments):
    item = {"type": "function_call", "call_id": f"c{next(_ids)}", "name": tool}
    return step(item | {"namespace": namespace, "arguments": json.dumps(arguments)})


def say(text):
    content = [{"type": "output_text", "text": text}]
    return step({"type": "message", "role": "assistant", "content": content})


def run(account, request, *steps, options=()):
    """One turn of `codex exec`. Gives the results that the model was sent."""
    with model_api(*steps, say("done")) as (url, requests):
        account.run(
            *("codex", "exec", "--skip-git-repo-check", request, *options),
            *("-c", f"model_providers.mock.base_url={url}/v1"),
            MOCK_KEY="dummy",
        )
    items = requests[-1]["input"]
    return [json.dumps(item["output"]) for item in items if item["type"] == "function_call_output"]


class AppServer:
    """The protocol of Codex's own interfaces, which alone can revert and fork."""

    def __init__(self, process, requests):
        self.process, self.requests = process, requests
        client = {"name": "tests", "version": "1"}
        self.ask("initialize", clientInfo=client, capabilities={"experimentalApi": True})

    def ask(self, method, **params):
        key = next(_ids)
        print(json.dumps({"id": key, "method": method, "params": params}), file=self.process.stdin)
        self.process.stdin.flush()
        reply = next(message for message in self._messages() if message.get("id") == key)
        assert "result" in reply, reply
        return reply["result"]

    def start(self):
        return self.ask("thread/start")["thread"]["id"]

    def turn(self, thread, text):
        """Plays a turn to its end, and gives its id."""
        started = self.ask("turn/start", threadId=thread, input=[{"type": "text", "text": text}])
        self._await_turn(thread)
        return started["turn"]["id"]

    def _await_turn(self, thread):
        for message in self._messages():
            if (
                message.get("method") == "turn/completed"
                and message["params"]["threadId"] == thread
            ):
                return
        raise AssertionError("Codex ended in mid-turn")

    def _messages(self):
        return map(json.loads, self.process.stdout)


@contextmanager
def app_server(account, *steps):
    with (
        model_api(*steps, say("done")) as (url, requests),
        subprocess.Popen(
            ["codex", "app-server", "-c", f"model_providers.mock.base_url={url}/v1"],
            env=account.env | {"MOCK_KEY": "dummy"},
            cwd=account.project,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process,
    ):
        watchdog = threading.Timer(120, process.terminate)
        watchdog.start()
        try:
            yield AppServer(process, requests)
        finally:
            watchdog.cancel()
