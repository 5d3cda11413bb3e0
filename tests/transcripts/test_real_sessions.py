"""What the real hosts save, when a scripted model drives them, reads as what they sent."""

import json

import pytest

from support.claude_code import Machine, say, use
from support.hosts import Account, model_api
from windowkeeper.transcripts import files_in, read_transcript

EDITING_MOD = """
export function register(on) {
  on('session.compact', (_, { messages: [first, ...rest] }) => {
    const notice = { role: 'user', text: '[... 1 turn]', toolUses: [] }
    const at = rest.findIndex((row) => row.toolResults?.length)
    const { handle, ...row } = rest[at]
    rest[at] = { ...row, toolResults: row.toolResults.map((r) => ({ ...r, text: '[... cut]' })) }
    return { messages: [first, notice, ...rest] }
  })
}
"""
CODEX_CONFIG = """\
model = "gpt-5.5"
model_provider = "mock"
analytics.enabled = false
check_for_update_on_startup = false
features.plugins = false
model_providers.mock = {{ name = "mock", env_key = "MOCK_KEY", base_url = "{url}/v1" }}
"""
GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}


@pytest.fixture
def account(tmp_path, home):
    account = Account(tmp_path, home)
    account.add_real_hosts()
    return account


def test_claude_code_through_a_mods_compaction(tmp_path):
    machine = Machine(tmp_path)
    with machine.terminal("--plugin-dir", machine.mod("editing", EDITING_MOD)) as terminal:
        calls = [use("Bash", command=f"echo {word}") for word in ("one", "two")]
        terminal.type("first", calls, say("done"))
        terminal.type("second", say("done again"))
        terminal.type("/compact")
        assert "[... cut]" in json.dumps(terminal.type("third", say("all done")))
    [path] = (machine.user / ".claude/projects").glob("*/*.jsonl")
    found = read_transcript(path)
    blocks = [block for message in found.messages for block in message["content"]]
    texts = [b["text"] for b in blocks if b["type"] == "text" and not b["text"].startswith("<")]
    assert texts == ["first", "done", "second", "done again", "third", "all done"]
    assert sorted(b["content"] for b in blocks if b["type"] == "tool_result") == ["one", "two"]
    assert (found.session, found.project) == (path.stem, str(machine.project))


def test_codex(account):
    def answer(**item):
        done = {"type": "response.completed", "response": {"id": "r"}}
        return lambda _: [{"type": "response.output_item.done", "item": item}, done]

    def essence(items):
        return [[item.get(key) for key in ("type", "content", "output")] for item in items]

    with model_api(
        answer(type="function_call", call_id="c", name="exec_command", arguments='{"cmd":"seq 3"}'),
        answer(type="message", role="assistant", content=[{"type": "output_text", "text": "ok"}]),
    ) as (url, requests):
        account.write(".codex/config.toml", CODEX_CONFIG.format(url=url))
        account.run("codex", "exec", "--skip-git-repo-check", "Count", MOCK_KEY="dummy")
    [found] = map(read_transcript, files_in(account.home / ".codex/sessions"))
    _base_instructions, *sent = requests[-1]["input"]
    assert essence(found.messages[:-1]) == essence(sent)
    assert (found.host, found.project) == ("codex", str(account.project))


def test_gemini_cli_when_it_resumes(account):
    def answer(part):
        content = {"role": "model", "parts": [part]}
        return lambda _: [{"candidates": [{"content": content, "finishReason": "STOP"}]}]

    account.write(".gemini/settings.json", json.dumps(GEMINI_SETTINGS))
    call = {"functionCall": {"name": "run_shell_command", "args": {"command": "seq 3"}}}
    with model_api(answer(call), answer({"text": "done"})) as (url, requests):
        for words in (["-p", "Count"], ["--resume", "latest", "-p", "Thanks"]):
            account.run(
                *("gemini", "-m", "gemini-2.5-pro", "--yolo", *words),
                GOOGLE_GEMINI_BASE_URL=url,
                GEMINI_API_KEY="dummy",
                GEMINI_CLI_TRUST_WORKSPACE="true",
            )
    saved = map(read_transcript, (account.home / ".gemini/tmp").glob("*/chats/*.jsonl"))
    found = max(saved, key=lambda transcript: len(transcript.messages))
    parts = [part for message in found.messages[1:] for part in message["parts"]]
    expected = ["Count", "functionCall", "functionResponse", "done", "Thanks", "done"]
    assert [part.get("text") or next(iter(part)) for part in parts] == expected
    sent = requests[1]["contents"][-1]["parts"][0]
    assert parts[2]["functionResponse"]["response"] == sent["functionResponse"]["response"]
    assert found.project == str(account.project)
