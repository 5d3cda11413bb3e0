"""Policies: validated once, when they are built, in the name of the door that built them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from windowkeeper.errors import PolicyError


@dataclass(frozen=True)
class Summary:
    """A summariser's answer. It may return plain text instead."""

    text: str
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None


Summarizer = Callable[[str], str | Summary]

# Each description says what is allowed, and errors quote it.
AT_LEAST_ONE = "a whole number, at least 1"
Count = Annotated[int, Field(ge=1, le=10**12, description=AT_LEAST_ONE)]


class Policy(BaseModel):
    """The options that every strategy takes."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    strategy: str
    budget_tokens: Count | None = Field(default=None, description=AT_LEAST_ONE)
    keep_recent_turns: Count = 6
    keep_last_tool_results: Annotated[int, Field(ge=0)] | Literal[False] = Field(
        default=2, description="a whole number, or 0 or false for none"
    )
    keep_tools: list[str] = Field(
        default=[], strict=False, description='a list of globs, such as ["plan_*"]'
    )
    retention: Literal["conversation", "discard"] = Field(
        default="conversation", description='"conversation" or "discard"'
    )
    thinking: Literal["prefix_checked", "manual"] = Field(
        default="prefix_checked", description='"prefix_checked" or "manual"'
    )

    def __init__(self, /, **options: Any) -> None:
        try:
            super().__init__(**options)
        except ValidationError as error:
            raise PolicyError(type(self).__name__, _faults(type(self), options, error)) from None


class Distill(Policy):
    """Excerpts old results and drops turns, rarely and deeply. Calls no model."""

    strategy: Literal["distill"] = "distill"
    budget_tokens: Count
    cache_ttl_seconds: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = Field(
        default=None, description="a number of seconds above 0"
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
    summarizer_input_tokens: int = Field(
        default=100_000, ge=1000, description="a whole number, at least 1000"
    )
    summarizer_timeout_seconds: float = Field(
        default=120, gt=0, le=86_400, description="a number of seconds above 0, up to a day"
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
    try:
        return kind(**taken | options | {"strategy": strategy})
    except PolicyError as error:
        raise PolicyError(door, error.faults) from None


def _faults(kind: type[Policy], options: Mapping[str, Any], error: ValidationError) -> list[str]:
    fields = kind.model_fields
    strategy = fields["strategy"].default
    faults = []
    # A name that is not even valid text comes with no location.
    names = [str(detail["loc"][0]) for detail in error.errors() if detail["loc"]]
    for name in dict.fromkeys([*names, *(name for name in options if name not in fields)]):
        shown = name if name.isprintable() else repr(name)
        given = f"{shown} is {options[name]!r:.60}" if name in options else f"{shown} is missing"
        if name in fields:
            needs = "" if name in options else f", and {strategy} requires it"
            faults.append(f"{given}{needs}; allowed: {fields[name].description or strategy}")
        else:
            faults.append(
                f"{given}, but {strategy} has no such option; allowed: {', '.join(fields)}"
            )
    return faults
