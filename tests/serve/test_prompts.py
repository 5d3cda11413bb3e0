import json
import re

import mcp_types as types
import pytest
from mcp.shared.exceptions import MCPError

from support.chat import assistant, lines, spans, step, user
from support.stdio import serving
from windowkeeper import Origin


def prompt(session, name, **arguments):
    (message,) = session.portal.call(session.client.get_prompt, name, arguments).messages
    return message.content.text


def completions(session, typed):
    resume = types.PromptReference(name="resume")
    argument = {"name": "conversation", "value": typed}
    return session.portal.call(session.client.complete, resume, argument).completion.values


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_a_handoff_is_resumed_in_another_chat(mode):
    with serving(mode=mode) as old:
        asked = prompt(old, "handoff")
        call = json.loads(re.search(r"(?m)^\{.*\}$", asked)[0])
        call["messages"][0]["content"] = "shop: move the invoices to Postgres"
        call["messages"][1]["content"] = "Batch 41 of 60 is done."
        old.call("append_messages", **call)
        assert f"`{call['conversation']}`" in asked
        assert call["conversation"] not in prompt(old, "handoff")
    with serving("serve", "--tools", "agent", mode=mode) as new:
        assert completions(new, "POSTGRES shop") == [call["conversation"]]
        assert "Batch 41 of 60" in prompt(new, "resume", conversation=call["conversation"])


def test_resume_completes_offers_and_never_guesses(keeper):
    keeper.append_messages("a", [user("Weigh crates."), *step("weigh", lines("crate", 900))])
    said = [user("Paint the shed.\x1b[2J"), assistant("Green.")]
    origin = Origin("claude-code", "/home/ada/garden", session="847f0000-1111-4222-8333-4444")
    keeper.follow_window("b", said, origin)
    with serving() as session:
        assert completions(session, "") == ["b", "a"]
        assert completions(session, "garden") == ["b"]
        assert "Green." in prompt(session, "resume", conversation="847f0000")
        text = prompt(session, "resume", conversation="a", budget_tokens="1,000")
        assert "weighs" in session.call("read_elided", path=spans(text)[0])
        for arguments, error in [
            ({"conversation": "shed"}, r"'b' \('Paint the shed.\\x1b\[2J' in '/home/ada/garden'\)"),
            ({"conversation": "nothing"}, "no conversation 'nothing'"),
            ({"conversation": "8"}, "no conversation '8'"),
            ({}, "give a conversation's id"),
            ({"conversation": "a", "budget_tokens": "lots"}, "budget_tokens is 'lots'"),
            ({"conversation": "a", "budget": "900"}, "no argument 'budget'"),
        ]:
            with pytest.raises(MCPError, match=error):
                prompt(session, "resume", **arguments)
