"""Small sessions, in the forms that the hosts save."""

import json
from datetime import UTC, datetime

START = 1_780_000_000


def stamp(second):
    return datetime.fromtimestamp(START + second, UTC).isoformat().replace("+00:00", "Z")


def save(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def save_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=2))
    return path


class Log:
    """Rows written a second apart."""

    def __init__(self, second=0):
        self.rows, self.second = [], second

    def write(self, **row):
        self.second += 1
        self.rows.append({"timestamp": stamp(self.second), **row})
        return self.rows[-1]


class ClaudeCode(Log):
    """Each row is the child of the one before, unless it names its `parentUuid`."""

    def __init__(self, session="s1", second=0, **common):
        super().__init__(second)
        self.common = {"sessionId": session, "cwd": "/src/shop", "isSidechain": False, **common}
        self.last = None

    def row(self, **fields):
        links = {"parentUuid": self.last, "uuid": f"u{self.second}"}
        self.last = self.write(**self.common | links | fields)["uuid"]
        return self.last

    def user(self, content, **fields):
        return self.row(type="user", message={"role": "user", "content": content}, **fields)

    def model(self, block, step=None, **fields):
        message = {"id": step or f"msg_{self.second}", "role": "assistant", "content": [block]}
        return self.row(type="assistant", message=message, **fields)

    def reply(self, text, step=None, **fields):
        return self.model({"type": "text", "text": text}, step, **fields)

    def call(self, call_id, step=None, **arguments):
        block = {"type": "tool_use", "id": call_id, "name": "Bash", "input": arguments}
        return self.model(block, step)

    def result(self, call_id, text, **fields):
        block = {"type": "tool_result", "tool_use_id": call_id, "content": text}
        return self.user([block], **fields)

    def boundary(self):
        links = {"parentUuid": None, "logicalParentUuid": self.last}
        return self.row(type="system", subtype="compact_boundary", **links)


class Codex(Log):
    def __init__(self, session="s1", second=0):
        super().__init__(second)
        self.write(type="session_meta", payload={"id": session, "cwd": "/src/shop"})

    def item(self, **item):
        self.write(type="response_item", payload=item)

    def user(self, text):
        self.item(type="message", role="user", content=[{"type": "input_text", "text": text}])
        self.write(type="event_msg", payload={"type": "user_message", "message": text})

    def reply(self, text):
        self.item(type="message", role="assistant", content=[{"type": "output_text", "text": text}])

    def call(self, call_id, **arguments):
        text = json.dumps(arguments)
        self.item(type="function_call", name="exec_command", arguments=text, call_id=call_id)

    def result(self, call_id, text):
        self.item(type="function_call_output", call_id=call_id, output=text)

    def roll_back(self, turns):
        self.write(type="event_msg", payload={"type": "thread_rolled_back", "num_turns": turns})


class Gemini(Log):
    def __init__(self, session="s1", second=0):
        super().__init__(second)
        self.rows.append({"sessionId": session, "projectHash": "ab", "startTime": stamp(second)})

    def record(self, type, content, **fields):
        return self.write(id=f"r{self.second}", type=type, content=content, **fields)["id"]

    def user(self, text):
        return self.record("user", [{"text": text}])

    def reply(self, text, **fields):
        return self.record("gemini", text, model="gemini-pro", **fields)

    def call(self, call_id, **arguments):
        self.reply("")
        self.pending = {"id": call_id, "name": "run_shell_command", "args": arguments}

    def result(self, call_id, text):
        """The step is written again with its call and result, and the result once more."""
        response = {"id": call_id, "name": "run_shell_command", "response": {"output": text}}
        parts = [{"functionResponse": response}]
        self.rows.append({**self.rows[-1], "toolCalls": [{**self.pending, "result": parts}]})
        return self.record("user", parts)


HOSTS = {"claude-code": ClaudeCode, "codex": Codex, "gemini": Gemini}


def worked(log, outputs, request="Fix the build"):
    """The log, after a request, a call for each output, and a reply."""
    log.user(request)
    for output in outputs:
        call_id = f"call_{log.second}"
        log.call(call_id, command="make")
        log.result(call_id, output)
    log.reply("Done")
    return log
