"""`config.toml` in the home: default policy options, and what has no other place."""

from __future__ import annotations

import os
import tomllib
from pathlib import Path
from typing import Any, ClassVar

from pydantic import Field

from windowkeeper.errors import PolicyError
from windowkeeper.options import Count, Options
from windowkeeper.window.policy import Summary, build_policy


class Endpoint(Options):
    """A summariser behind an OpenAI-compatible API."""

    base_url: str = Field(min_length=1)
    model: str = Field(min_length=1)
    api_key_env: str = "OPENAI_API_KEY"

    def __call__(self, prompt: str) -> Summary:
        from openai import OpenAI, OpenAIError

        key = os.environ.get(self.api_key_env) or "no-key"  # local servers want none
        try:
            with OpenAI(base_url=self.base_url, api_key=key, max_retries=1) as client:
                reply = client.chat.completions.create(
                    model=self.model, messages=[{"role": "user", "content": prompt}]
                )
        except OpenAIError as error:  # it goes on record, and a refusal may quote the key
            raise ValueError(str(error).replace(key, "…")) from None
        if not getattr(reply, "choices", None):
            raise ValueError("its reply is not a chat completion")
        choice, usage = reply.choices[0], reply.usage
        if choice.finish_reason in ("length", "content_filter"):
            raise ValueError(f"its answer was cut short ({choice.finish_reason})")
        cost = (usage.prompt_tokens, usage.completion_tokens) if usage else ()
        return Summary(choice.message.content or "", self.model, *cost)


class ClaudeCode(Options):
    budget_tokens: Count | None = None  # above it, compact between turns


class Config(Options):
    FILE: ClassVar[str] = "config.toml"

    defaults: dict[str, Any] = Field(
        default_factory=dict
    )  # the policy options, which stand at the top of the file
    summarizer: Endpoint | None = None
    claude_code: ClaudeCode = ClaudeCode()
    expire_days: float | None = Field(default=None, gt=0, allow_inf_nan=False)

    @property
    def discards(self) -> bool:
        return self.defaults.get("retention") == "discard"

    @property
    def keep_tools(self) -> list[str]:
        return list(self.defaults.get("keep_tools", []))

    def policy_defaults(self) -> dict[str, Any]:
        return self.defaults | ({"summarizer": self.summarizer} if self.summarizer else {})


def load_config(home: Path) -> Config:
    try:
        given = tomllib.loads((home / Config.FILE).read_text("utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        return Config()
    except (OSError, ValueError) as error:
        raise PolicyError(Config.FILE, [f"{home / Config.FILE} cannot be read: {error}"]) from None
    tables = {
        name: given.pop(name) for name in Config.model_fields.keys() & given.keys() - {"defaults"}
    }
    config = Config.checked(Config.FILE, {"defaults": given, **tables})
    # Callers may give the budget, so the file need not.
    later = {"budget_tokens": 1, "keep_recent_turns": 1, "summarizer": config.summarizer}
    build_policy(
        Config.FILE, given, defaults={name: value for name, value in later.items() if value}
    )
    return config
