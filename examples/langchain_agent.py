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
        keeper, conversation = self.keeper, self.conversation
        history = convert_to_openai_messages(request.messages)
        steps = [message for message in request.messages if isinstance(message, AIMessage)]
        report = steps[-1].usage_metadata if steps else None
        usage = {"prompt_tokens": report["input_tokens"]} if report else None
        # Only what is new is stored. The rewinds follow a graph that went back to a checkpoint.
        keeper.append_messages(conversation, history, at=0, rewind=True, usage=usage)
        keeper.append_messages(conversation, [], at=len(history), rewind=True)
        keeper.compact_window(conversation, self.policy)
        window = keeper.get_window(conversation).messages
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
