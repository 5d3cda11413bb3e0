"""An agent loop on the anthropic SDK whose prompt stays within a budget.

Usage: python examples/anthropic_agent.py MODEL "What does this project do?"
"""

import sys
from uuid import uuid4

from anthropic import Anthropic
from project_files import DESCRIPTION, SCHEMA, SYSTEM, read_file

from windowkeeper import ReadElidedTool, WindowKeeper


def answer(keeper: WindowKeeper, model: str, question: str) -> str:
    client, conversation = Anthropic(), f"anthropic-{uuid4()}"
    read_elided = ReadElidedTool(keeper, conversation)
    tools = [
        {"name": "read_file", "description": DESCRIPTION, "input_schema": SCHEMA},
        read_elided.definition("anthropic"),
    ]
    run = {"read_file": lambda arguments: read_file(**arguments), read_elided.name: read_elided}
    history, usage = [{"role": "user", "content": question}], None
    while True:
        request = {
            "model": model,
            "max_tokens": 4096,
            "system": SYSTEM,
            "tools": tools,
            "messages": history,
            "cache_control": {"type": "ephemeral"},
        }
        prepared = keeper.prepare_request(conversation, request, usage=usage, budget_tokens=8000)
        reply = client.messages.create(**prepared.request)
        history.append({"role": "assistant", "content": reply.content})
        usage = reply.usage
        results = [
            {"type": "tool_result", "tool_use_id": call.id, "content": run[call.name](call.input)}
            for call in reply.content
            if call.type == "tool_use"
        ]
        if not results:
            return "".join(block.text for block in reply.content if block.type == "text")
        history.append({"role": "user", "content": results})


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with WindowKeeper() as keeper:
        print(answer(keeper, *sys.argv[1:]))
