"""A batch: the messages that one call brings, and what it says about them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from windowkeeper.ledger import preambles
from windowkeeper.ledger.conversations import Kind
from windowkeeper.step.intake import Incoming
from windowkeeper.window.policy import Policy

# What a message that differs from the stored one does: it is refused; it is refused unless it is
# part of the system prompt; it supersedes; or it supersedes, and so does a history that is shorter.
# With the last it is refused, and so is a history that is shorter.
OnDifference = Literal["refuse", "take system prompt", "rewind", "follow", "only extend"]


@dataclass(frozen=True)
class Origin:
    """Where messages come from."""

    host: str | None = None
    project: str | None = None
    kind: Kind = "managed"
    session: str | None = None  # the host's own id
    agent: str | None = None  # set for a subagent of that session


@dataclass(frozen=True)
class RequestFacts:
    """What a whole request says beside its messages."""

    fields: Sequence[preambles.Text]
    policy: Policy
    signs_preamble: bool


@dataclass(frozen=True)
class Batch:
    messages: Sequence[Incoming]
    format: str | None = None
    origin: Origin = Origin()
    usage: Mapping[str, Any] | None = None
    at: int | None = None
    on_difference: OnDifference = "refuse"
    times: Sequence[float] | None = None  # of each message, in seconds since the epoch
    request: RequestFacts | None = None
    is_sent: bool = True  # a request that is read from a file goes to no model
