"""The tools, as a table. Their definitions spend the model's context, so every word counts."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

from windowkeeper import (
    FORMATS,
    HOLDS,
    Options,
    ReadElidedTool,
    WindowKeeper,
    every_option,
    schema_of,
)

# The library checks these more closely, and says more about a fault.
Format = Annotated[str, WithJsonSchema({"type": "string", "enum": list(FORMATS)})]
Hold = Annotated[str, WithJsonSchema({"type": "string", "enum": list(HOLDS)})]
Messages = Annotated[list[Any], WithJsonSchema({"type": "array", "items": {"type": "object"}})]
POLICY_SCHEMAS = {name: schema_of(option) for name, option in every_option().items()}
POLICY_SCHEMAS["retention"]["description"] = "discard erases"


class Named(Options):
    conversation: str


class Own(Options):
    conversation: str | None = None  # by default, the caller's


class Paged(Options):
    cursor: str | None = None


class Step(Named):
    format: Format | None = None
    host: str | None = None
    usage: dict[str, Any] | None = Field(default=None, title="the provider's, as received")


class Prepare(Step):
    request: dict[str, Any]


class Append(Step):
    messages: Messages
    at: int | None = Field(default=None, title="position of the first; stored ones are skipped")
    rewind: bool = Field(default=False, title="supersede stored messages that differ")


class Losses(Paged, Own):
    record: int | None = None


class Search(Own):
    query: str
    all_conversations: bool = False


class Records(Paged, Own):
    tool: str | None = None
    strategy: str | None = None
    hold: Hold | None = None
    since: str | None = Field(default=None, title="ISO date")
    until: str | None = None


@dataclass(frozen=True)
class Tool:
    name: str
    title: str
    description: str
    run: Callable[..., object]  # takes the keeper, then the arguments by name
    arguments: type[Options]
    takes_policy: bool = False  # its other arguments are a policy's options
    hints: dict[str, bool] = field(default_factory=lambda: {"readOnlyHint": True})
    # What `--tools agent` shows of the arguments, or None if it leaves the tool out.
    agent_arguments: tuple[str, ...] | None = None
    shown: tuple[str, ...] | None = None  # the arguments that it takes, if not all
    fixed: dict[str, Any] = field(default_factory=dict)  # those that the server gives

    def schemas(self) -> dict[str, Any]:
        schemas = self.arguments.schemas() | (POLICY_SCHEMAS if self.takes_policy else {})
        return schemas if self.shown is None else {name: schemas[name] for name in self.shown}

    def for_agent(self, bound_to: str | None) -> Tool:
        """The tool as `--tools agent` offers it. Once bound, it reaches no other conversation."""
        fixed: dict[str, Any] = {}
        if bound_to is not None:
            fixed["within" if self.name == ReadElidedTool.name else "conversation"] = bound_to
            if "all_conversations" in self.arguments.model_fields:
                fixed["all_conversations"] = False
        shown = tuple(name for name in self.agent_arguments or () if name not in fixed)
        # An agent cannot ask for `discard`, the one option that erases.
        hints = {"destructiveHint": False} if "destructiveHint" in self.hints else self.hints
        return replace(self, shown=shown, fixed=fixed, hints=hints)

    @property
    def required(self) -> list[str]:
        return [name for name, info in self.arguments.model_fields.items() if info.is_required()]


def _list_dropped_tools(keeper: WindowKeeper, **arguments: Any) -> object:
    lost = keeper.list_dropped_tools(**arguments)
    return lost if lost.cursor else {"tools": lost.tools, "results": lost.results}


def _search_history(keeper: WindowKeeper, **arguments: Any) -> str:
    return str(keeper.search_history(**arguments))


TOOLS = [
    Tool(
        "prepare_request",
        "Prepare request",
        "For an agent loop: give the request body with the whole history, and get the one to send.",
        WindowKeeper.prepare_request,
        Prepare,
        takes_policy=True,
        hints={"destructiveHint": True},  # under retention="discard"
    ),
    Tool(
        "append_messages",
        "Append messages",
        "For an agent loop: store the messages added since the last model call.",
        WindowKeeper.append_messages,
        Append,
        hints={"destructiveHint": False},
    ),
    Tool(
        "compact_window",
        "Compact window",
        "Shrink the window when it grows large. What leaves gets a marker to read it back by.",
        WindowKeeper.compact_window,
        Own,
        takes_policy=True,
        hints={"destructiveHint": True},  # under retention="discard"
        agent_arguments=("conversation", "budget_tokens"),
    ),
    Tool(
        "get_window",
        "Get window",
        "For an agent loop: the messages to send to the model, after compact_window.",
        partial(WindowKeeper.get_window, copy=False),
        Named,
    ),
    Tool(
        "list_dropped_tools",
        "Lost results",
        "When a result you need is gone: list what left and where to read it.",
        _list_dropped_tools,
        Losses,
        agent_arguments=("conversation", "record", "cursor"),
    ),
    Tool(
        ReadElidedTool.name,
        "Read original",
        ReadElidedTool.description,
        WindowKeeper.read_elided,
        ReadElidedTool.arguments,
        agent_arguments=("path", "pattern", "cursor"),
    ),
    Tool(
        "search_history",
        "Search history",
        "Find an id, path or words in all that was said, even if it left the window.",
        _search_history,
        Search,
        agent_arguments=("query", "conversation", "all_conversations"),
    ),
    Tool(
        "list_window_records",
        "Window records",
        "To learn why something left the window: each decision, newest first.",
        WindowKeeper.list_window_records,
        Records,
        agent_arguments=("conversation", "tool", "cursor"),
    ),
    Tool(
        "list_conversations",
        "List conversations",
        "To find a conversation's id: the stored ones, newest first.",
        WindowKeeper.list_conversations,
        Paged,
    ),
]
