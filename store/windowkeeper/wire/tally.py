"""What one relay has done."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Tally:
    conversations: set[str] = field(default_factory=set)
    managed: int = 0  # model calls
    cuts: int = 0
    sent_tokens: int = 0  # in those calls' prompts
    whole_tokens: int = 0  # had they been sent as they came
    unmanaged: Counter[str] = field(default_factory=Counter)  # the other model calls, by reason
