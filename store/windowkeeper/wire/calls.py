"""One model call: the request to send in its place, and what its reply teaches."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from itertools import count
from typing import Any, Protocol
from weakref import WeakValueDictionary

import httpx2

from windowkeeper.errors import HistoryConflictError, InputError
from windowkeeper.formats.base import Format, Message
from windowkeeper.ledger.cache import Cache
from windowkeeper.ledger.store import Store
from windowkeeper.step.intake import Incoming, checked_id
from windowkeeper.step.prepare import Prepared
from windowkeeper.step.request import Request
from windowkeeper.window.policy import Distill, Policy
from windowkeeper.wire.encoding import decoded
from windowkeeper.wire.finding import Finder
from windowkeeper.wire.reading import Read, Reader
from windowkeeper.wire.senders import Sender, sender_of
from windowkeeper.wire.too_long import UNKNOWN_SHARE
from windowkeeper.wire.usage import Meter

REMEMBERED = 10_000  # conversations whose last call is known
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
    prepared: Prepared
    whole_tokens: int
    is_cut: bool
    request: httpx2.Request  # the one to send


class Calls:
    def __init__(self, store: Store, prepare: Prepare, policy: Policy) -> None:
        self._store, self._prepare, self._policy = store, prepare, policy
        self._reader = Reader()
        self._sent: Cache[str, Sent] = Cache(REMEMBERED)
        # By conversation and model, once the provider has refused a prompt as too long.
        self._lowered: Cache[tuple[str, str], Policy] = Cache(REMEMBERED)
        self._locks: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()
        self._making_lock = threading.Lock()

    def manage(self, given: httpx2.Request, format: Format) -> Managed:
        if given.headers.get("authorization", "").startswith("AWS4-"):
            raise InputError("its signature covers its body")
        content = decoded(given.content, given.headers.get("content-encoding")) or b""
        sender = sender_of(given)
        read = self._reader.read(content, format, sender)
        call = Call(given, format, sender.with_session_in(read.body.request), read)
        managed = self._managed(call)
        self._reader.remember(managed.conversation, read)
        return managed

    def cut_further(self, refused: Managed, share: float) -> Managed:
        self._lower(refused.conversation, refused.call.model, refused.prepared.tokens, share)
        return self._managed(refused.call)

    def meter(self, managed: Managed, reply: httpx2.Response) -> Meter:
        meter = Meter(managed.call.format, reply.headers.get("content-encoding"))
        if reply.is_success:
            sent = Sent(managed.call.model, managed.prepared.tokens, meter)
            self._sent.put(managed.conversation, sent)
        return meter

    def _lower(self, name: str, model: str, tokens: int, share: float) -> None:
        policy = self._lowered.get((name, model)) or self._policy
        lower = {"budget_tokens": max(1, int(share * min(tokens, policy.budget_tokens or tokens)))}
        if not isinstance(policy, Distill):  # the others put what they hold before the budget
            turns = min(len(self._store.snapshot(name)[1].turns), policy.keep_recent_turns)
            lower["keep_recent_turns"] = max(1, int(share * turns))
            lower["keep_last_tool_results"] = int(share * policy.keep_last_tool_results)
        self._lowered.put((name, model), policy.model_copy(update=lower))
        self._sent.forget(name)

    def _managed(self, call: Call) -> Managed:
        read = call.read
        finder = Finder(
            self._store, call.sender, call.format, read.body.request, read.taken, read.conversation
        )
        with self._turn_of(call.sender.conversation):
            for _ in range(ATTEMPTS - 1):
                try:
                    return self._managed_as(finder.conversation(), call)
                except HistoryConflictError:
                    continue
            return self._managed_as(finder.conversation(), call)

    def _turn_of(self, conversation: str | None) -> threading.Semaphore:
        """An agent and its title call come together, and which has the id is settled in turn."""
        if not conversation:
            return threading.Semaphore()
        with self._making_lock:
            return self._locks.setdefault(checked_id(conversation), threading.Semaphore())

    def _managed_as(self, name: str, call: Call) -> Managed:
        last = self._sent.get(name)
        if last and last.meter.reading().was_too_long:
            self._lower(name, last.model, last.tokens, UNKNOWN_SHARE)
        policy = self._lowered.get((name, call.model)) or self._policy
        usage, origin = last.usage if last else None, call.sender.origin_of(name)
        request = Request(call.read.body.request, call.format.name, usage, origin)
        prepared = self._prepare(
            name,
            request,
            policy,
            taken=call.read.taken,
            may_rewind=name == call.sender.conversation,
        )
        row, window = self._store.snapshot(name)
        rate = prepared.tokens / max(1, window.size)  # the provider's tokens for each of ours
        whole = round(rate * (row.history_tokens + window.preamble.tokens))
        return Managed(
            call, name, prepared, whole, _is_cut(prepared, policy), _edited(call, prepared)
        )


def _is_cut(prepared: Prepared, policy: Policy) -> bool:
    """Folding a new result's repetition makes a record too, but is no cut."""
    record = prepared.record
    if not record or record.tokens_after >= record.tokens_before:
        return False
    is_over = record.tokens_before > (policy.budget_tokens or record.tokens_before)
    return is_over or record.removed_message_count > 0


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
