"""One model call: the request to send in its place, and what its reply teaches."""

from __future__ import annotations

import threading
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from itertools import count
from typing import Any, Protocol
from weakref import WeakKeyDictionary, WeakValueDictionary

import httpx2

from windowkeeper.errors import HistoryConflictError, InputError
from windowkeeper.formats.base import Format, Message
from windowkeeper.ledger.cache import Cache, Room
from windowkeeper.ledger.store import Store
from windowkeeper.step.intake import Incoming, checked_id
from windowkeeper.step.prepare import Prepared
from windowkeeper.step.request import Request
from windowkeeper.window.policy import Distill, Policy
from windowkeeper.wire.encoding import decoded
from windowkeeper.wire.finding import Finder, Found
from windowkeeper.wire.reading import Read, Reader
from windowkeeper.wire.senders import Sender, sender_of
from windowkeeper.wire.too_long import UNKNOWN_SHARE
from windowkeeper.wire.usage import Meter

REMEMBERED = 10_000  # conversations whose last call is known
_LAST_CALLS, _LOWERED = Room(REMEMBERED), Room(REMEMBERED)
ATTEMPTS = 5  # to find a conversation that nobody else extends at the same moment
# A report below this share of our count has left out a cached prefix, or a truncated one.
LEAST_REPORT = 0.4


class Prepare(Protocol):
    """The keeper's own `prepare_request`, for messages that have been taken in."""

    def __call__(
        self, name: str, request: Request, given: Policy, *, taken: list[Incoming], may_rewind: bool
    ) -> Prepared: ...


@dataclass(frozen=True)
class Sent:
    """A conversation's last call."""

    model: str
    tokens: int
    meter: Meter

    @property
    def usage(self) -> dict[str, Any] | None:
        usage = self.meter.reading().usage
        reported = self.meter.format.prompt_tokens(usage) or 0
        return usage if reported and reported >= LEAST_REPORT * self.tokens else None


@dataclass(frozen=True)
class Call:
    given: httpx2.Request
    format: Format
    sender: Sender
    read: Read

    @property
    def model(self) -> str:
        return f"{self.given.url.path} {self.read.body.request.get('model')}"


@dataclass(frozen=True)
class Managed:
    call: Call
    conversation: str
    policy: Policy
    prepared: Prepared
    whole_tokens: int
    request: httpx2.Request  # the one to send

    @property
    def is_cut(self) -> bool:
        """Folding a new result's repetition makes a record too, but is no cut."""
        record = self.prepared.record
        if not record or record.tokens_after >= record.tokens_before:
            return False
        is_over = record.tokens_before > (self.policy.budget_tokens or record.tokens_before)
        return is_over or record.removed_message_count > 0


class Memory:
    """What one store's calls have taught. A program may make a new client for each of them."""

    def __init__(self) -> None:
        self.reader = Reader()
        self.sent: Cache[str, Sent] = Cache(_LAST_CALLS)
        # By conversation, model and the user's policy: what a provider took after a refusal.
        self.lowered: Cache[tuple[str, str, str], Policy] = Cache(_LOWERED)
        self._turns: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()
        self._making_turn = threading.Lock()

    def turn_of(self, conversation: str | None) -> AbstractContextManager[object]:
        """An agent and its title call come together, and which has the id is settled in turn."""
        if not conversation:
            return nullcontext()
        with self._making_turn:
            return self._turns.setdefault(checked_id(conversation), threading.Semaphore())


_memories: WeakKeyDictionary[Store, Memory] = WeakKeyDictionary()


class Calls:
    def __init__(self, store: Store, prepare: Prepare, policy: Policy) -> None:
        self._store, self._prepare, self._policy = store, prepare, policy
        self._policy_text = policy.model_dump_json()
        self._memory = _memories.setdefault(store, Memory())

    def manage(self, given: httpx2.Request, format: Format) -> Managed:
        if given.headers.get("authorization", "").startswith("AWS4-"):
            raise InputError("its signature covers its body")
        content = decoded(given.content, given.headers.get("content-encoding")) or b""
        sender = sender_of(given)
        read = self._memory.reader.read(content, format, sender)
        call = Call(given, format, sender.with_session_in(read.body.request), read)
        managed = self._managed(call)
        self._memory.reader.remember(managed.conversation, read)
        return managed

    def cut_further(self, refused: Managed, share: float) -> Managed:
        lower = self._lower(refused.conversation, refused.policy, refused.prepared.tokens, share)
        return self._managed(refused.call, lower)

    def meter(self, managed: Managed, reply: httpx2.Response) -> Meter:
        meter = Meter(managed.call.format, reply.headers.get("content-encoding"))
        if reply.is_success:
            name, model = managed.conversation, managed.call.model
            self._memory.sent.put(name, Sent(model, managed.prepared.tokens, meter))
            # Only a budget that has helped is kept: a refusal may have had another cause.
            if managed.policy is not self._policy:
                self._memory.lowered.put((name, model, self._policy_text), managed.policy)
        return meter

    def _lower(self, name: str, policy: Policy, tokens: int, share: float) -> Policy:
        """A policy for this share of a prompt that had so many tokens."""
        lower = {"budget_tokens": max(1, int(share * min(tokens, policy.budget_tokens or tokens)))}
        if not isinstance(policy, Distill):  # the others put what they hold before the budget
            turns = min(len(self._store.snapshot(name)[1].turns), policy.keep_recent_turns)
            lower["keep_recent_turns"] = max(1, int(share * turns))
            lower["keep_last_tool_results"] = int(share * policy.keep_last_tool_results)
        return policy.model_copy(update=lower)

    def _policy_for(self, name: str, model: str, last: Sent | None) -> Policy:
        policy = self._memory.lowered.get((name, model, self._policy_text)) or self._policy
        if last and last.model == model and last.meter.reading().was_too_long:
            return self._lower(name, policy, last.tokens, UNKNOWN_SHARE)
        return policy

    def _managed(self, call: Call, policy: Policy | None = None) -> Managed:
        read = call.read
        finder = Finder(
            self._store, call.sender, call.format, read.taken, read.fields, read.conversation
        )
        with self._memory.turn_of(call.sender.conversation):
            for _ in range(ATTEMPTS - 1):
                with suppress(HistoryConflictError):
                    return self._managed_as(finder.conversation(), call, policy)
            return self._managed_as(finder.conversation(), call, policy)

    def _managed_as(self, found: Found, call: Call, policy: Policy | None) -> Managed:
        name, last = found.name, self._memory.sent.get(found.name)
        policy = policy or self._policy_for(name, call.model, last)
        usage, origin = last.usage if last else None, call.sender.origin_of(name)
        request = Request(call.read.body.request, call.format.name, usage, origin, call.read.fields)
        prepared = self._prepare(
            name, request, policy, taken=call.read.taken, may_rewind=found.must_rewind
        )
        row, window = self._store.snapshot(name)
        rate = prepared.tokens / max(1, window.size)  # the provider's tokens for each of ours
        whole = round(rate * (row.history_tokens + window.preamble.tokens))
        return Managed(call, name, policy, prepared, whole, _edited(call, prepared))


def _edited(call: Call, prepared: Prepared) -> httpx2.Request:
    body, taken, given = call.read.body, call.read.taken, call.given
    sent: list[Message] | str = prepared.request[call.format.messages_key]
    # One with a lone surrogate is not its original, since providers refuse those.
    originals = [one.original for one in taken]
    if not isinstance(sent, list) or sent == originals:  # a bare text stays one unless it is edited
        return given
    places = dict(zip(map(id, originals), count()))
    messages: list[Message | int] = [places.get(id(message), message) for message in sent]
    content = body.with_messages(messages if call.read.is_one_to_one else sent)
    stale = (b"content-length", b"content-encoding")
    headers = [pair for pair in given.headers.raw if pair[0].lower() not in stale]
    return httpx2.Request(
        "POST", given.url, headers=headers, content=content, extensions=given.extensions
    )
