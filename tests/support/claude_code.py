"""The real Claude Code CLI, in a home of its own, talking to a scripted API on the loopback."""

import json
import os
import re
import subprocess
import sys
import threading
from collections import deque
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from support.tools import installed
from windowkeeper_mcp.claude_code import failures
from windowkeeper_mcp.claude_code.plugin_files import marketplace

OURS = "mcp__plugin_windowkeeper_wk__"
SUMMARY = "THE HOST'S OWN SUMMARY"
_ids = count(1)


def use(tool, /, **arguments):
    return {"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": tool, "input": arguments}


def say(text):
    return {"type": "text", "text": text}


def blocks(request):
    for message in request["messages"]:
        content = message["content"]
        yield from [say(content)] if isinstance(content, str) else content


def text_in(block):
    content = block.get("content", block.get("text", ""))
    return content if isinstance(content, str) else "\n".join(map(text_in, content))


def sent(request):
    """All the text of a request's messages."""
    return "\n".join(map(text_in, blocks(request)))


def result_of(request, call):
    return next(text_in(b) for b in blocks(request) if b.get("tool_use_id") == call["id"])


class Api(ThreadingHTTPServer):
    """Answers with the next step: a block, a list of them, or a function of the request."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.steps, self.requests, self.summaries = deque(), [], []
        self.count = lambda request: len(json.dumps(request["messages"])) // 4

    def answer(self, request):
        if "Your task is to create a detailed summary" in sent(request):
            self.summaries.append(request)
            return [say(f"<summary>{SUMMARY}</summary>")]
        if not request.get("tools"):
            return [say("a side question")]
        self.requests.append(request)
        step = self.steps.popleft() if self.steps else say("ok")
        step = step(request) if callable(step) else step
        return step if isinstance(step, list) else [step]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if "count_tokens" in self.path:
            kind, body = (
                "application/json",
                json.dumps({"input_tokens": self.server.count(request)}),
            )
        else:
            events = _events(self.server.answer(request), self.server.count(request))
            kind = "text/event-stream"
            body = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
        self.send_response(200)
        self.send_header("content-type", kind)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def _events(content, tokens):
    usage = {"input_tokens": tokens, "output_tokens": 1}
    message = {"id": f"msg_{next(_ids)}", "type": "message", "role": "assistant", "model": "mock"}
    yield {"type": "message_start", "message": {**message, "content": [], "usage": usage}}
    for index, block in enumerate(content):
        if block["type"] == "tool_use":
            start = {**block, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        elif block["type"] == "thinking":
            start = {"type": "thinking", "thinking": ""}
            deltas = [
                {"type": "thinking_delta", "thinking": block["thinking"]},
                {"type": "signature_delta", "signature": block["signature"]},
            ]
        else:
            start, deltas = say(""), [{"type": "text_delta", "text": block["text"]}]
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    reason = "tool_use" if content[-1]["type"] == "tool_use" else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 5}}
    yield {"type": "message_stop"}


class Terminal:
    """One running `claude`, and the API that it talks to."""

    def __init__(self, process, api):
        self.process, self.api, self.events = process, api, []

    def type(self, text, *steps):
        """Types a line and waits for the turn to end. Returns the last request so far."""
        self.api.steps.extend(steps)
        self.send(text)
        self.wait()
        return self.api.requests[-1] if self.api.requests else None

    def send(self, text):
        line = {"type": "user", "message": {"role": "user", "content": text}}
        print(json.dumps(line), file=self.process.stdin, flush=True)

    def wait(self):
        for line in self.process.stdout:
            self.events.append(json.loads(line))
            if self.events[-1]["type"] == "result":
                return
        raise AssertionError(f"claude ended early, after {self.events[-3:]}")

    @property
    def lines(self):
        """What plugins have told the user."""
        return [event["text"] for event in self.events if event.get("subtype") == "ui_log"]

    @property
    def conversation(self):
        return f"claude-code:{self.events[-1]['session_id']}:live"


class Machine:
    """A user's account, with Claude Code on the PATH and one project."""

    def __init__(self, root):
        self.program = installed("claude-code/node_modules/.bin/claude", "claude-code.sh")
        self.user, self.project = root / "user", root / "project"
        self.home = self.user / ".windowkeeper"
        self.arguments = []
        for folder in (self.user, self.project, root / "tmp"):
            folder.mkdir(exist_ok=True)
        self.env = {
            "HOME": str(self.user),
            "TMPDIR": str(root / "tmp"),
            "PATH": f"{self.program.parent}{os.pathsep}{os.defpath}",
            "SHELL": "/bin/bash",
            "ANTHROPIC_API_KEY": "dummy",
            "ANTHROPIC_BASE_URL": "http://127.0.0.1:9",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def run(self, *command):
        return subprocess.run(
            command, env=self.env, cwd=self.project, input="", capture_output=True, text=True
        )

    def windowkeeper(self, *arguments):
        done = self.run(sys.executable, "-P", "-m", "windowkeeper_mcp", *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def mod(self, name, source):
        """Another plugin, which is one hooks module. Returns its folder."""
        folder = self.user / name
        (folder / ".claude-plugin").mkdir(parents=True)
        (folder / ".claude-plugin/plugin.json").write_text(json.dumps({"name": name}))
        (folder / "hooks").mkdir()
        (folder / "hooks/hooks.json").write_text('{"modules": ["./register.js"]}')
        (folder / "hooks/register.js").write_text(source)
        return folder

    def plug_in(self, mod=True, above=None):
        """Loads the plugin from a folder, which is quicker than installing it.

        Only an organisation or a remote flag can turn mods off, so the module is left out instead.
        """
        self.home.mkdir(exist_ok=True)
        files = marketplace(self.home)
        if not mod:
            hooks = json.loads(files["plugin/hooks/hooks.json"])["hooks"]
            files["plugin/hooks/hooks.json"] = json.dumps({"hooks": hooks})
        for name, text in files.items():
            (self.home / "market" / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / "market" / name).write_text(text)
        self.arguments = ["--plugin-dir", above] if above else []
        self.arguments += ["--plugin-dir", self.home / "market/plugin"]
        return self

    def failures(self):
        return failures.recent(self.home, 50)

    @contextmanager
    def terminal(self, *arguments, **env):
        command = [self.program, "-p", "--verbose", "--permission-mode", "default"]
        command += ["--input-format", "stream-json", "--output-format", "stream-json"]
        command += ["--allowedTools", "Bash", "Skill", "Agent", *self.arguments, *arguments]
        with Api() as api:
            threading.Thread(target=api.serve_forever, args=[0.02], daemon=True).start()
            env = {**self.env, "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{api.server_port}", **env}
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            with subprocess.Popen(command, env=env, cwd=self.project, **pipes) as process:
                deadline = threading.Timer(120, process.kill)
                deadline.start()
                try:
                    yield Terminal(process, api)
                    process.communicate()
                finally:
                    deadline.cancel()
                    process.kill()
                    api.shutdown()


def listing(label, rows=400):
    """A command whose lines all differ. 400 of them are about 4,000 tokens."""
    return use("Bash", command=f"seq -f '{label} parcel {label}-%04g has left' {rows}")


def repeating(then="echo done"):
    return use("Bash", command=f"for i in $(seq 200); do echo waiting for the lock; done; {then}")


def own_part(request):
    """The text of the messages, less the reminders that the host adds to any conversation."""
    messages = [message for message in request["messages"] if message["role"] != "system"]
    texts = map(text_in, blocks({"messages": messages}))
    return "\n".join(text for text in texts if not text.startswith("<system-reminder>"))


def has_marker(value):
    """Whether one of our markers is anywhere in it. The server's instructions show a mock one."""
    return bool(re.search(r"\[\.\.\. (?!what left)", json.dumps(value)))


def assert_paired(request):
    calls = [block["id"] for block in blocks(request) if block["type"] == "tool_use"]
    results = [block["tool_use_id"] for block in blocks(request) if "tool_use_id" in block]
    assert sorted(calls) == sorted(results) and len(set(calls)) == len(calls)
    assert "result missing" not in sent(request)
