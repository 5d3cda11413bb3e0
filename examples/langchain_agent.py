"""A LangChain agent on a Chat Completions model, with windowkeeper as middleware.

Usage: python examples/langchain_agent.py MODEL "What does this project do?"
"""

import asyncio
import sys
from uuid import uuid4

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, ModelRequest
from langchain_core.messages import AIMessage, convert_to_messages, convert_to_openai_messages
from langchain_core.tools import StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_openai import ChatOpenAI
from project_files import DESCRIPTION, SYSTEM, read_file

from windowkeeper import Distill, Policy, ReadElidedTool, WindowKeeper


class WindowKeeperMiddleware(AgentMiddleware):
    """Sends the model the window, and leaves the agent's own state whole."""

    def __init__(self, keeper: WindowKeeper, conversation: str, policy: Policy) -> None:
        self.keeper, self.conversation, self.policy = keeper, conversation, policy
        read_elided = ReadElidedTool(keeper, conversation)
        self.tools = [
            StructuredTool.from_function(
                lambda **arguments: read_elided(arguments),
                name=read_elided.name,
                description=read_elided.description,
                args_schema=read_elided.definition("openai-responses")["parameters"],
            )
        ]

    def wrap_model_call(self, request, handler):
        return handler(self.with_window(request))

    async def awrap_model_call(self, request, handler):
        return await handler(await asyncio.to_thread(self.with_window, request))

    def with_window(self, request: ModelRequest) -> ModelRequest:
        steps = [message for message in request.messages if isinstance(message, AIMessage)]
        report = steps[-1].usage_metadata if steps else None
        usage = {"prompt_tokens": report["input_tokens"]} if report else None
        prompt = [request.system_message] if request.system_message else []
        body = {
            "messages": convert_to_openai_messages([*prompt, *request.messages]),
            "tools": [convert_to_openai_tool(tool) for tool in request.tools],
        }
        prepared = self.keeper.prepare_request(
            self.conversation, body, usage=usage, policy=self.policy
        )
        window = prepared.request["messages"][len(prompt) :]
        return request.override(messages=convert_to_messages(window))


def answer(keeper: WindowKeeper, model: str, question: str) -> str:
    policy = Distill(budget_tokens=8000)
    agent = create_agent(
        ChatOpenAI(model=model, use_responses_api=False),
        tools=[StructuredTool.from_function(read_file, description=DESCRIPTION)],
        system_prompt=SYSTEM,
        middleware=[WindowKeeperMiddleware(keeper, f"langchain-{uuid4()}", policy)],
    )
    return agent.invoke({"messages": [question]})["messages"][-1].text


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with WindowKeeper() as keeper:
        print(answer(keeper, *sys.argv[1:]))
