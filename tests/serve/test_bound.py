"""`serve --tools agent --conversation ID`."""

import json

import mcp_types as types
import pytest
from mcp.shared.exceptions import MCPError

from support.chat import lines, step, user
from support.commands import run
from support.stdio import Refused, serving
from support.stored import shortened
from windowkeeper_mcp.tenants import Tenants


def refusal(session, tool, **arguments):
    with pytest.raises(Refused) as refused:
        session.call(tool, **arguments)
    return str(refused.value)


def test_a_bound_model_has_its_own_conversation_and_nothing_of_any_other():
    Tenants().add("acme")
    binding = ["--tools", "agent", "--conversation", "chat-1", "--tenant", "acme"]
    with Tenants().keeper("acme") as keeper, serving("serve", *binding) as session:
        theirs = shortened(keeper, lines("secret"), "chat-10")
        client, wait = session.client, session.portal.call
        tools = wait(client.list_tools).tools
        assert len(tools) == 5
        assert not any("conversation" in json.dumps(tool.input_schema) for tool in tools)
        assert refusal(session, "list_dropped_tools") == "there is no conversation 'chat-1'"

        keeper.append_messages("chat-1", [user("Weigh mine."), *step("weigh", lines("mine"))])
        assert json.loads(session.call("compact_window", budget_tokens=300))["fits"]
        (lost,) = json.loads(session.call("list_dropped_tools"))["results"]
        assert "mine-0007" in session.call("read_elided", path=lost["recover_at"])
        (record,) = json.loads(session.call("list_window_records"))["records"]
        assert record["conversation"] == "chat-1"
        found = session.call("search_history", query="Weigh", conversation="chat-1")
        assert found.startswith("Weigh mine.")
        assert session.call("search_history", query="secret") == "No line matches."

        refusals = [
            refusal(session, "search_history", query="secret", all_conversations=True),
            refusal(session, "search_history", query="secret", conversation="chat-10"),
            refusal(session, "list_dropped_tools", conversation=theirs),
            refusal(session, "list_dropped_tools", record=1),
            refusal(session, "list_window_records", conversation="chat-10"),
            refusal(session, "compact_window", conversation="chat-10", budget_tokens=9),
            refusal(session, "read_elided", path=theirs),
            refusal(session, "read_elided", path=theirs, within="chat-10"),
            refusal(session, "list_conversations"),
        ]
        assert not any("chat-10" in text or "secret" in text for text in refusals)
        absent = theirs.replace(".txt", "0.txt")
        missing = refusal(session, "read_elided", path=absent)
        assert missing.replace(absent, theirs) == refusal(session, "read_elided", path=theirs)

        assert wait(client.list_prompts).prompts == []
        with pytest.raises(MCPError, match="prompts: none"):
            wait(client.get_prompt, "resume", {"conversation": "chat-10"})
        prompt = types.PromptReference(type="ref/prompt", name="resume")
        completed = wait(client.complete, prompt, {"name": "conversation", "value": ""})
        assert completed.completion.values == []
        assert client.server_capabilities.resources is None


@pytest.mark.parametrize(
    ("flags", "exit_code", "cause"),
    [
        (["--conversation", "c"], 2, "needs --tools agent"),
        (["--tools", "agent", "--conversation", ""], 1, "--conversation is ''"),
        (["--tenant", "acme", "--http", "0"], 2, "each token names its tenant"),
        (["--tenant", "acme"], 1, "no tenant 'acme'"),
    ],
)
def test_flags_that_would_bind_nothing_are_refused(flags, exit_code, cause):
    assert cause in run("serve", *flags, exit_code=exit_code).stderr
