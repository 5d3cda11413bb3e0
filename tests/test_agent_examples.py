"""The example agents, on the real SDKs, against an API that refuses what a provider would."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.chat import lines, spans
from support.dialects import texts
from support.provider_api import Reply, provider_api

ROOT = Path(__file__).parents[1]
FILES = [f"part{n}" for n in range(12)]
WANTED = "part0-0057"


def model(request):
    """Reads every file, two at a time, and then follows the markers back to a line of the first."""
    tools = texts(request.body["tools"])
    assert "read_file" in tools and "read_elided" in tools
    messages = request.body["messages"]
    if unread := FILES[2 * request.number :][:2]:
        return Reply(calls=[("read_file", {"path": name}) for name in unread])
    if request.number == len(FILES) // 2:
        paths = {re.sub(r":[\d-]+$", "", span) for span in spans(texts(messages))}
        return Reply(calls=[("read_elided", {"path": p, "pattern": WANTED}) for p in paths])
    return Reply(re.search(rf"^\d+:.*({WANTED} weighs \d+ kg)", texts(messages), re.M)[1])


def run(arguments, api, folder):
    env = {
        "WINDOWKEEPER_HOME": os.environ["WINDOWKEEPER_HOME"],
        "HOME": str(folder),
        "OPENAI_BASE_URL": f"{api.url}/v1",
        "OPENAI_API_KEY": "dummy",
        "ANTHROPIC_BASE_URL": api.url,
        "ANTHROPIC_API_KEY": "dummy",
    }
    command = [sys.executable, *arguments]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("sdk", ["openai", "anthropic"])
def test_the_agent_stays_within_its_budget_and_reads_back_what_left(sdk, tmp_path, keeper):
    project = tmp_path / "project"
    project.mkdir()
    for name in FILES:
        (project / name).write_text(lines(name, 70))
    with provider_api(model, context=8000) as api:
        said = run([ROOT / "examples" / f"{sdk}_agent.py", "mock", "What is heavy?"], api, project)
    assert said.strip() == f"{WANTED} weighs {57 * 37 % 991} kg"
    assert len(api.requests) == len(FILES) // 2 + 2
    record = keeper.list_window_records().records[0]
    assert record.measured_tokens in [request.tokens for request in api.requests]


def test_the_loop_in_the_manual_runs(tmp_path, keeper):
    loop = re.search(r"```python\n(.*?)```", (ROOT / "docs" / "library.md").read_text(), re.S)[1]
    rest = (
        "from openai import OpenAI\n"
        "client, model, tools = OpenAI(), 'mock', []\n"
        "history = [{'role': 'user', 'content': 'Go.'}]\n"
        "run_tool = lambda call: {'role': 'tool', 'tool_call_id': call.id, 'content': 'ok'}\n"
    )
    replies = [Reply(calls=[("look", {})]), Reply("Done.")]
    with provider_api(lambda request: replies[request.number]) as api:
        run(["-c", rest + loop], api, tmp_path)
    assert api.requests[1].body["messages"] == keeper.export("chat-1")
    assert len(keeper.export("chat-1")) == 3
