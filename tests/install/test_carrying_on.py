"""`handoff` and `resume` in the real Claude Code, which has no tool to store a note with."""

import re

from support.claude_code import Machine, say, sent

PROMPT = "/mcp__plugin_windowkeeper_wk__"


def test_claude_code_hands_off_by_its_reply_and_resumes_in_a_new_session(tmp_path):
    machine = Machine(tmp_path).plug_in()
    with machine.terminal() as old:
        old.type("Move the invoices to Postgres.", say("Started."))
        asked = sent(old.type(f"{PROMPT}handoff", say("Batch 41 of 60 is done.")))
    (conversation,) = re.findall(r"with `(claude-code:[^`]+)`", asked)

    with machine.terminal() as new:
        new.type("Hello.")
        resumed = sent(new.type(f"{PROMPT}resume {conversation}"))
    assert "Move the invoices to Postgres." in resumed
    assert "Batch 41 of 60 is done." in resumed
