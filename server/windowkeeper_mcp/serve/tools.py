"""The tools, as a table. Their definitions spend the model's context, so every word counts."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from windowkeeper import WindowKeeper, read_tool
from windowkeeper.formats import FORMATS
from windowkeeper.window.holds import HOLDS
from windowkeeper.window.policy import STRATEGIES

Schema = dict[str, Any]
TEXT: Schema = {"type": "string"}
NUMBER: Schema = {"type": "integer"}
FLAG: Schema = {"type": "boolean"}


@dataclass(frozen=True)
class Tool:
    name: str
    title: str
    description: str
    run: Callable[..., object]  # takes the keeper, then the arguments by name
    arguments: dict[str, Schema]
    required: tuple[str, ...] = ()
    hints: dict[str, bool] = field(default_factory=lambda: {"readOnlyHint": True})
    # What `--tools agent` shows of the arguments, or None if it leaves the tool out.
    agent_arguments: tuple[str, ...] | None = None


def _compact_window(keeper: WindowKeeper, /, conversation: str, **options: Any) -> object:
    return keeper.compact_window(conversation, keeper.policy(conversation, options))


def _list_dropped_tools(keeper: WindowKeeper, **arguments: Any) -> object:
    lost = keeper.list_dropped_tools(**arguments)
    return lost if lost.cursor else {"tools": lost.tools, "results": lost.results}


def _search_history(keeper: WindowKeeper, **arguments: Any) -> str:
    return str(keeper.search_history(**arguments))


TOOLS = [
    Tool(
        "append_messages",
        "Append messages",
        "For an agent loop: store the messages added since the last model call.",
        WindowKeeper.append_messages,
        {
            "conversation": TEXT,
            "messages": {"type": "array", "items": {"type": "object"}},
            "format": {"enum": list(FORMATS)},
            "usage": {"type": "object", "description": "the provider's, as received"},
            "at": {
                **NUMBER,
                "description": "position of the first message; stored ones are skipped",
            },
            "rewind": {**FLAG, "description": "supersede stored messages that differ"},
        },
        required=("conversation", "messages"),
        hints={"destructiveHint": False},
    ),
    Tool(
        "compact_window",
        "Compact window",
        "Shrink the window when it grows large. What leaves gets a marker to read it back by.",
        _compact_window,
        {
            "conversation": TEXT,
            "budget_tokens": NUMBER,
            "strategy": {"enum": list(STRATEGIES)},
            "keep_recent_turns": NUMBER,
            "keep_last_tool_results": {"anyOf": [NUMBER, FLAG]},
            "keep_tools": {"type": "array", "items": TEXT, "description": "globs"},
            "cache_ttl_seconds": {"type": "number"},
            "retention": {"enum": ["conversation", "discard"], "description": "discard erases"},
            "thinking": {"enum": ["prefix_checked", "manual"]},
        },
        hints={"destructiveHint": True},  # under retention="discard"
        agent_arguments=("conversation", "budget_tokens"),
    ),
    Tool(
        "get_window",
        "Get window",
        "For an agent loop: the messages to send to the model, after compact_window.",
        partial(WindowKeeper.get_window, copy=False),
        {"conversation": TEXT},
        required=("conversation",),
    ),
    Tool(
        "list_dropped_tools",
        "Lost results",
        "When a result you need is gone: list what left and where to read it.",
        _list_dropped_tools,
        {"conversation": TEXT, "record": NUMBER, "cursor": TEXT},
        agent_arguments=("conversation", "record", "cursor"),
    ),
    Tool(
        "read_elided",
        "Read original",
        read_tool.DESCRIPTION,
        WindowKeeper.read_elided,
        read_tool.SCHEMA["properties"],
        required=("path",),
        agent_arguments=("path", "pattern", "cursor"),
    ),
    Tool(
        "search_history",
        "Search history",
        "Find an id, path or words in all that was said, even if it left the window.",
        _search_history,
        {"query": TEXT, "conversation": TEXT, "all_conversations": FLAG},
        required=("query",),
        agent_arguments=("query", "conversation", "all_conversations"),
    ),
    Tool(
        "list_window_records",
        "Window records",
        "To learn why something left the window: each decision, newest first.",
        WindowKeeper.list_window_records,
        {
            "conversation": TEXT,
            "tool": TEXT,
            "strategy": TEXT,
            "hold": {"enum": list(HOLDS)},
            "since": {**TEXT, "description": "ISO date"},
            "until": TEXT,
            "cursor": TEXT,
        },
        agent_arguments=("conversation", "tool", "cursor"),
    ),
    Tool(
        "list_conversations",
        "List conversations",
        "To find a conversation's id: the stored ones, newest first.",
        WindowKeeper.list_conversations,
        {"cursor": TEXT},
    ),
]
