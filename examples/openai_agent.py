"""An agent loop on the openai SDK whose prompt stays within a budget.

Usage: python examples/openai_agent.py MODEL "What does this project do?"
"""

import json
import sys
from uuid import uuid4

from openai import OpenAI
from project_files import DESCRIPTION, SCHEMA, SYSTEM, read_file

from windowkeeper import ReadElidedTool, WindowKeeper


def answer(keeper: WindowKeeper, model: str, question: str) -> str:
    client, conversation = OpenAI(), f"openai-{uuid4()}"
    read_elided = ReadElidedTool(keeper, conversation)
    function = {"name": "read_file", "description": DESCRIPTION, "parameters": SCHEMA}
    tools = [{"type": "function", "function": function}, read_elided.definition("openai-chat")]
    history = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": question}]
    usage = None
    while True:
        request = {"model": model, "messages": history, "tools": tools}
        prepared = keeper.prepare_request(conversation, request, usage=usage, budget_tokens=8000)
        reply = client.chat.completions.create(**prepared.request)
        step, usage = reply.choices[0].message, reply.usage
        history.append(step)
        if not step.tool_calls:
            return step.content
        for call in step.tool_calls:
            if call.function.name == read_elided.name:
                text = read_elided(call.function.arguments)
            else:
                text = read_file(**json.loads(call.function.arguments))
            history.append({"role": "tool", "tool_call_id": call.id, "content": text})


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with WindowKeeper() as keeper:
        print(answer(keeper, *sys.argv[1:]))
