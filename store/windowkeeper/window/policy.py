"""Policies: validated once, when they are built, in the name of the door that built them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field
from pydantic.fields import FieldInfo

from windowkeeper.errors import PolicyError
from windowkeeper.options import AT_LEAST_ONE, Count, Options, Seconds, option


@dataclass(frozen=True)
class Summary:
    """A summariser's answer. It may return plain text instead."""

    text: str
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None


Summarizer = Callable[[str], str | Summary]


class Policy(Options):
    """The options that every strategy takes."""

    strategy: Literal["distill", "sliding_window", "token_budget", "summarize_oldest"] = option(
        "distill", "How to choose", "distill, sliding_window, token_budget or summarize_oldest"
    )
    budget_tokens: Count | None = option(None, "The most tokens to send", AT_LEAST_ONE)
    keep_recent_turns: Count = option(6, "How many of the last turns are held", AT_LEAST_ONE)
    keep_last_tool_results: Annotated[int, Field(ge=0)] | Literal[False] = option(
        2, "How many tools' latest results are held too", "a whole number, or 0 or false for none"
    )
    keep_tools: Annotated[list[str], Field(strict=False)] = option(
        [], "Globs of the tools whose turns stay", 'a list of globs, such as ["plan_*"]'
    )
    retention: Literal["conversation", "discard"] = option(
        "conversation", "Whether dropped turns are kept or erased", '"conversation" or "discard"'
    )
    thinking: Literal["prefix_checked", "manual"] = option(
        "prefix_checked", "How Anthropic checks thinking", '"prefix_checked" or "manual"'
    )


class Distill(Policy):
    """Excerpts old results and drops turns, rarely and deeply. Calls no model."""

    strategy: Literal["distill"] = "distill"
    budget_tokens: Count
    cache_ttl_seconds: Seconds | None = option(
        None, "For distill: the pause after which a cut is free", "a number of seconds above 0"
    )
    retention: Literal["conversation"] = Field(
        default="conversation", description='"conversation", since distill needs the originals'
    )


class SlidingWindow(Policy):
    """Drops the turns that nothing holds, once there are more than `keep_recent_turns`."""

    strategy: Literal["sliding_window"] = "sliding_window"
    keep_recent_turns: Count


class TokenBudget(Policy):
    """Drops the turns that nothing holds, once the window is over budget."""

    strategy: Literal["token_budget"] = "token_budget"
    budget_tokens: Count


class SummarizeOldest(Policy):
    """Folds the turns that nothing holds into one summary, once the window is over budget."""

    strategy: Literal["summarize_oldest"] = "summarize_oldest"
    budget_tokens: Count
    summarizer: Summarizer = Field(
        exclude=True,
        description="a callable in Python, or a [summarizer] endpoint in config.toml",
    )
    summarizer_input_tokens: Annotated[int, Field(ge=1000)] = option(
        100_000, "The most tokens that a summariser is sent", "a whole number, at least 1000"
    )
    summarizer_timeout_seconds: Annotated[float, Field(gt=0, le=86_400)] = option(
        120, "How long to wait for a summary", "a number of seconds above 0, up to a day"
    )


STRATEGIES: dict[str, type[Policy]] = {
    kind.model_fields["strategy"].default: kind
    for kind in (Distill, SlidingWindow, TokenBudget, SummarizeOldest)
}


def build_policy(
    door: str,
    options: Mapping[str, Any],
    remembered: Mapping[str, Any] | None = None,
    defaults: Mapping[str, Any] | None = None,
) -> Policy:
    """Naming a strategy starts from the defaults. Other options merge into what is remembered."""
    options = {name: value for name, value in options.items() if value is not None}
    known = {**(defaults or {}), **({} if "strategy" in options else remembered or {})}
    strategy = options.get("strategy", known.get("strategy", "distill"))
    if not isinstance(strategy, str) or strategy not in STRATEGIES:
        raise PolicyError(door, [f"strategy is {strategy!r:.60}; allowed: {', '.join(STRATEGIES)}"])
    kind = STRATEGIES[strategy]
    taken = {name: value for name, value in known.items() if name in kind.model_fields}
    return kind.checked(door, taken | options | {"strategy": strategy})


def every_option() -> dict[str, FieldInfo]:
    """The options of all the strategies, each as the most general class declares it."""
    options: dict[str, FieldInfo] = {}
    kinds: list[type[Policy]] = [Policy, *STRATEGIES.values()]
    for kind in kinds:
        for name, field in kind.model_fields.items():
            if not field.exclude:
                options.setdefault(name, field)
    return options
