"""The real Codex, Gemini CLI, opencode and MCP Inspector, on the configs that `install` writes."""

import json
import sys

import pytest

from support import codex
from support.chat import assistant, lines, spans, user
from support.hosts import model_api
from support.provider_api import Reply, provider_api

BULKY_SERVER = """
from mcp.server import MCPServer
from mcp_types import ToolAnnotations
server = MCPServer("stock")

@server.tool(structured_output=False, annotations=ToolAnnotations(read_only_hint=True))
def inventory() -> str:
    return "\\n".join(f"crate c-{n:04} weighs {n * 37 % 991} kg" for n in range(1500))

server.run()
"""


@pytest.fixture
def account(account):
    account.add_real_hosts()
    return account


def test_codex_calls_the_tools_on_its_own_session(account, keeper):
    account.env["CODEX_HOME"] = str(account.write("elsewhere/config.toml", codex.CONFIG).parent)
    keeper.append_messages("other", [user("Another project's parcel is PX-0000.")])
    keeper.shorten_result("other", "scale", {}, lines("crate", 3000), 100)
    [stored] = keeper.folder_of("other").iterdir()
    account.windowkeeper("install", "codex")

    found, compacted, page = codex.run(
        account,
        "Track parcel PX-7731 to Lisbon.",
        codex.call("search_history", query="parcel"),
        codex.call("compact_window", budget_tokens=50_000),
        codex.call("read_elided", path=str(stored)),
        options=[
            *("-m", "unknown-to-codex"),  # so that it has the least room for a result
            # Nobody is there to approve a tool that writes.
            *("-c", "mcp_servers.windowkeeper.tools.compact_window.approval_mode=approve"),
        ],
    )

    assert "PX-7731" in found
    assert "PX-0000" not in found
    assert "fits" in compacted
    assert "pass cursor" in page
    assert "truncated" not in page
    session = keeper.list_conversations().conversations[0]
    assert session.conversation.startswith("codex:")
    assert session.project == str(account.project)
    resumed = account.windowkeeper("resume", session.conversation)
    assert "PX-7731" in resumed
    assert "## assistant\ndone" in resumed  # said after its last call
    keeper.forget(session.conversation)
    assert "no conversation" in account.windowkeeper("resume", session.conversation, status=1)


def test_codex_starts_when_windowkeeper_cannot(account):
    config = account.write(".codex/config.toml", codex.CONFIG)
    account.windowkeeper("install", "codex")
    config.write_text(config.read_text().replace('/windowkeeper"', '/removed"'))
    [result] = codex.run(account, "Hello", codex.call("search_history", query="parcel"))
    assert "unsupported call" in result


def test_codex_reads_what_wrap_and_uninstall_leave(account):
    before = f'{codex.CONFIG}\n# mine\n[mcp_servers.a]\ncommand = "npx" # why\nargs = ["-y", "a"]\n'
    before += "\n# about the rest\n[tui]\nanimations = false\n"
    config = account.write(".codex/config.toml", before)
    del account.env["WINDOWKEEPER_HOME"]  # so that no `env` table ends the new entry

    account.windowkeeper("install", "codex", "--wrap")
    servers = {s["name"]: s for s in json.loads(account.run("codex", "mcp", "list", "--json"))}
    account.windowkeeper("uninstall", "codex")

    assert servers["a"]["transport"]["args"] == ["wrap", "--name", "a", "--", "npx", "-y", "a"]
    assert servers["windowkeeper"]["transport"]["args"] == ["serve", "--tools", "agent"]
    assert config.read_text() == before


def test_a_config_that_codex_refuses_is_left_alone(account):
    config = account.write(".codex/config.toml", "[mcp_servers.a]\ncommand = 3\n")
    assert "did not add" in account.windowkeeper("install", "codex", status=1)
    assert config.read_text() == "[mcp_servers.a]\ncommand = 3\n"


def gemini_step(part):
    return [
        {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
    ]


def gemini_result(request):
    return request["contents"][-1]["parts"][0]["functionResponse"]["response"]["output"]


def test_gemini_reads_back_what_a_wrapped_server_left_out(account):
    stock = {"command": sys.executable, "args": [str(account.write("stock.py", BULKY_SERVER))]}
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "mcpServers": {"stock": stock},
    }
    account.write(".gemini/settings.json", json.dumps(settings))
    account.windowkeeper("install", "gemini", "--wrap", "--file-tools")

    def read_back(request):
        path = spans(gemini_result(request))[0].partition(":")[0]
        arguments = {"path": path, "pattern": "c-0777"}
        return gemini_step(
            {"functionCall": {"name": "mcp_windowkeeper_read_elided", "args": arguments}}
        )

    def read_file(_):
        path = spans(gemini_result(requests[1]))[0].partition(":")[0]
        arguments = {"file_path": path, "start_line": 778, "end_line": 778}
        return gemini_step({"functionCall": {"name": "read_file", "args": arguments}})

    with model_api(
        lambda _: gemini_step({"functionCall": {"name": "mcp_stock_inventory", "args": {}}}),
        read_back,
        read_file,
        lambda _: gemini_step({"text": "done"}),
    ) as (url, requests):
        account.run(
            *("gemini", "-m", "gemini-2.5-pro", "--yolo", "-p", "What is in stock?"),
            GOOGLE_GEMINI_BASE_URL=url,
            GEMINI_API_KEY="dummy",
            GEMINI_CLI_TRUST_WORKSPACE="true",
        )

    assert gemini_result(requests[1]).count("crate") < 750
    assert "crate c-0777 weighs 10 kg" in gemini_result(requests[2])
    assert "crate c-0777 weighs 10 kg" in gemini_result(requests[3])


def test_opencode_reads_back_what_a_wrapped_server_left_out(account):
    def model(request):
        results = [b for m in request.messages for b in m["content"] if b["type"] == "tool_result"]
        outputs[:] = [json.dumps(result["content"]) for result in results] or outputs
        if not request.body.get("tools") or len(results) == 2:  # a title, or the end
            return Reply("done")
        if not results:
            return Reply(calls=[("stock_inventory", {})])
        path = spans(outputs[0])[0].partition(":")[0]
        return Reply(calls=[("windowkeeper_read_elided", {"path": path, "pattern": "c-0777"})])

    outputs, stock = [], [sys.executable, str(account.write("stock.py", BULKY_SERVER))]
    with provider_api(model) as api:
        settings = {
            "$schema": "https://opencode.ai/config.json",  # else opencode adds it
            "provider": {"anthropic": {"options": {"baseURL": f"{api.url}/v1", "apiKey": "dummy"}}},
            "mcp": {"stock": {"type": "local", "command": stock}},
        }
        config = account.write(".config/opencode/opencode.json", json.dumps(settings))
        account.windowkeeper("install", "opencode", "--wrap")
        offline = [f"OPENCODE_DISABLE_{x}" for x in ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD")]
        account.run(
            *("opencode", "run", "-m", "anthropic/claude-sonnet-4-5", "What is in stock?"),
            npm_config_registry=api.url,  # it would fetch its plugin library
            **dict.fromkeys(offline, "1"),
        )

    assert outputs[0].count("crate") < 750
    assert "crate c-0777 weighs 10 kg" in outputs[1]
    account.windowkeeper("uninstall", "opencode")
    assert json.loads(config.read_text()) == settings


def test_the_inspector_lists_and_calls_the_tools(account, keeper):
    account.env["MCP_INSPECTOR_SECRET_STORE"] = "memory"  # not the keychain of whoever runs this
    account.windowkeeper("install", "cursor")

    def inspect(method, *options):
        server = ("--config", account.home / ".cursor/mcp.json", "--server", "windowkeeper")
        return json.loads(
            account.run("mcp-inspector", "--cli", *server, "--method", method, *options)
        )

    messages = [user("Weigh the crates."), assistant(lines("crate", 3))]
    arguments = json.dumps({"conversation": "c", "messages": messages})
    tools = inspect("tools/list", "--strict")["tools"]
    stored = inspect("tools/call", "--tool-name", "append_messages", "--tool-args-json", arguments)
    resumed = inspect("prompts/get", "--prompt-name", "resume", "--prompt-args", "conversation=c")

    assert len(tools) == 9
    assert json.loads(stored["content"][0]["text"])["stored"] == 2
    assert keeper.export("c") == messages
    assert "crate-0002" in resumed["messages"][0]["content"]["text"]
