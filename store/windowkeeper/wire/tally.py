"""What one relay has done."""

from collections import Counter
from dataclasses import dataclass, field

from windowkeeper.step.prepare import Prepared


@dataclass
class Tally:
    conversations: set[str] = field(default_factory=set)
    managed: int = 0  # model calls
    cuts: int = 0
    sent_tokens: int = 0  # in those calls' prompts
    whole_tokens: int = 0  # had they been sent as they came
    unmanaged: Counter[str] = field(default_factory=Counter)  # the other model calls, by reason

    def add(self, conversation: str, prepared: Prepared, whole_tokens: int) -> None:
        record = prepared.record
        self.conversations.add(conversation)
        self.managed += 1
        self.cuts += bool(record and record.tokens_after < record.tokens_before)
        self.sent_tokens += prepared.tokens
        self.whole_tokens += whole_tokens
