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
    opening = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": question}]
    keeper.append_messages(conversation, opening)
    while True:
        keeper.compact_window(conversation, budget_tokens=8000)
        messages = keeper.get_window(conversation).messages
        reply = client.chat.completions.create(model=model, messages=messages, tools=tools)
        step = reply.choices[0].message
        keeper.append_messages(conversation, [step], usage=reply.usage)
        if not step.tool_calls:
            return step.content
        for call in step.tool_calls:
            if call.function.name == read_elided.name:
                text = read_elided(call.function.arguments)
            else:
                text = read_file(**json.loads(call.function.arguments))
            result = {"role": "tool", "tool_call_id": call.id, "content": text}
            keeper.append_messages(conversation, [result])


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with WindowKeeper() as keeper:
        print(answer(keeper, *sys.argv[1:]))
