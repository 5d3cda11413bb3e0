"""The one API that every door calls. Its look-ups are in querying.py."""

from __future__ import annotations

import importlib.util
import json
import logging
import os
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from windowkeeper import appending, compacting, intake
from windowkeeper.appending import Appended
from windowkeeper.compacting import Compacted
from windowkeeper.config import Endpoint, load_config
from windowkeeper.errors import InputError, PolicyError, StoreError
from windowkeeper.formats import cache_marks
from windowkeeper.formats.base import to_json
from windowkeeper.home import find_home
from windowkeeper.intake import checked_id
from windowkeeper.ledger import conversations, erasure, records
from windowkeeper.ledger.database import PATIENCE, Connection
from windowkeeper.ledger.originals import Originals
from windowkeeper.ledger.store import Store
from windowkeeper.querying import Queries
from windowkeeper.window.policy import Policy, Summarizer, build_policy
from windowkeeper.window.sending import messages_of
from windowkeeper.window.strategies.admitting import admit

DAY = 86_400


@dataclass(frozen=True)
class WindowView:
    format: str | None  # None while the messages fit several
    tokens: int
    messages: list[Any]  # plain dicts, typed so that any SDK takes them


class WindowKeeper(Queries):
    """Stores conversations and manages their windows. Threads and processes may share a home."""

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        *,
        summarizer: Summarizer | None = None,
        clock: Callable[[], float] = time.time,
        lock_timeout_seconds: float = PATIENCE,
        expires: bool = True,
    ) -> None:
        """With `expires` off, `expire_days` is first applied after a day, and not at once."""
        self.home = find_home(home)
        self.config = load_config(self.home)
        self.store = Store(self.home, lock_timeout_seconds)
        self.clock = clock
        self._summarizer = summarizer
        self._summarizers: dict[str, Summarizer] = {}  # the part of a policy that no row can hold
        self._next_expiry = 0.0 if expires else clock() + DAY
        self._expire_daily()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.store.close()

    def append_messages(
        self,
        conversation: str,
        messages: Sequence[object],
        *,
        format: str | None = None,
        usage: object = None,
        at: int | None = None,
        rewind: bool = False,
        times: Sequence[float] | None = None,
    ) -> Appended:
        """Stores messages, as dicts or as the SDK's own objects, all or none.

        With `at`, the position of the first one, those already stored are skipped. `usage` is the
        provider's report on the latest model step. `times` are in seconds since the epoch.
        """
        incoming, now = intake.take_messages(messages), self.clock()
        if times is not None and len(times) != len(incoming):
            raise InputError(f"there are {len(times)} times for {len(incoming)} messages")
        report = None if usage is None else intake.take_object(usage, "usage")
        batch = appending.Batch(
            incoming, times or [now] * len(incoming), format, report, at, rewind
        )
        appended = appending.append(self.store, checked_id(conversation), batch, now)
        self._expire_daily()
        return appended

    def compact_window(
        self,
        conversation: str,
        policy: Policy | None = None,
        *,
        focus: str = "",
        **options: Any,
    ) -> Compacted:
        """Applies a policy: the one given, or these options merged into the remembered one.

        `focus` is text that `distill` should favour lines about.
        """
        if policy is None:
            policy = self.policy(conversation, options)
        elif options or type(policy) is Policy or not isinstance(policy, Policy):
            fault = "give either options or one policy, such as Distill(budget_tokens=8000)"
            raise PolicyError("compact_window", [fault])
        if summarizer := getattr(policy, "summarizer", None):
            self._summarizers[conversation] = summarizer
        row, window = self.store.snapshot(checked_id(conversation))
        compacted = compacting.compact(self.store, row, window, policy, self.clock(), focus)
        had_kept = row.window_id and json.loads(row.policy or "{}").get("retention") != "discard"
        if had_kept and policy.retention == "discard":
            self.store.scrub(rewrite=True)  # earlier records may have left copies in free space
        return compacted

    def policy(
        self, conversation: str | None, options: Mapping[str, Any], door: str = "compact_window"
    ) -> Policy:
        """The policy that these options make for a conversation. Errors name `door`."""
        remembered, defaults = None, self.config.policy_defaults()
        if conversation is not None:
            with self.store.reading() as db:
                row = conversations.require(db, checked_id(conversation))
            remembered = json.loads(row.policy or "{}")
        if summarizer := self._summarizers.get(conversation or "", self._summarizer):
            defaults["summarizer"] = summarizer
        policy = build_policy(door, options, remembered, defaults)
        needs_sdk = isinstance(getattr(policy, "summarizer", None), Endpoint)
        if needs_sdk and not importlib.util.find_spec("openai"):
            raise PolicyError(door, ["the summariser needs windowkeeper's `summarize` extra"])
        return policy

    def get_window(
        self, conversation: str, *, at: int | None = None, copy: bool = True
    ) -> WindowView:
        """The messages to send. With `at`, the window as that record left it.

        Without `copy` they are the keeper's own objects, which must not be changed.
        """
        row, window = self.store.snapshot(checked_id(conversation))
        if at is not None or window.edits or window.gaps:
            with self.store.reading() as db:
                if at is not None:
                    window = self.store.windows.load(db, row, records.window_of(db, row, at))
                Originals(db, self.home, row).restore_missing(window)
        marks = row.marks and max(cache_marks.SAFE, min(cache_marks.MOST, row.marks))
        sent = messages_of(window, marks)
        return WindowView(row.format, window.tokens, _copied(sent) if copy else sent)

    def shorten_result(
        self,
        conversation: str,
        tool: str,
        arguments: object,
        text: str,
        max_tokens: int,
        max_bytes: int | None = None,
    ) -> str:
        """Stores one tool call with its result, and returns the result cut to `max_tokens`.

        For callers that have no window to manage. Its markers can be read back like any others.
        """
        budget = build_policy("shorten_result", {"budget_tokens": max_tokens}).budget_tokens
        call_id = f"call_{uuid.uuid4().hex[:16]}"
        function = {"name": tool, "arguments": to_json(intake.plain(arguments))}
        call = {"id": call_id, "type": "function", "function": function}
        step = {"role": "assistant", "content": None, "tool_calls": [call]}
        result = {"role": "tool", "tool_call_id": call_id, "content": text}
        self.append_messages(conversation, [step, result])
        row, window = self.store.snapshot(conversation)
        piece = next(p for p in reversed(window.pieces) if p.part.call_id == call_id)
        policy = Policy(strategy="shorten_result", budget_tokens=budget)
        plan = partial(
            admit, policy=policy, result=piece.number, max_tokens=max_tokens, max_bytes=max_bytes
        )
        compacting.carry_out(self.store, row, window, policy, plan, self.clock())
        return self.store.snapshot(conversation)[1].text_of(piece)

    def label(self, conversation: str, *, host: str, project: str | None = None) -> None:
        """Notes where a conversation took place, for listings."""
        with self.store.writing() as db:
            row = conversations.require(db, checked_id(conversation))
            conversations.update(db, row, host=host, project=project or row.project)

    def forget(self, conversation: str) -> None:
        """Erases a conversation, its records and its files."""
        self._forget(lambda db: [conversations.require(db, checked_id(conversation))])

    def forget_older_than(self, days: float) -> list[str]:
        """Erases the conversations that have been idle this long, and returns their ids."""
        if not days >= 0:
            raise InputError(f"days is {days!r}; allowed: a number, at least 0")
        return self._forget(lambda db: conversations.idle_since(db, self.clock() - days * DAY))

    def expire(self) -> list[str]:
        """Applies `expire_days`, if it is set. A keeper does so as it opens, and then daily."""
        days = self.config.expire_days
        return self.forget_older_than(days) if days else []

    def _expire_daily(self) -> None:
        if self.config.expire_days and (now := self.clock()) >= self._next_expiry:
            self._next_expiry = now + DAY
            try:
                self.expire()
            except StoreError as error:  # the caller's own work did not fail
                logging.getLogger("windowkeeper").warning("expire_days: %s", error)

    def _forget(self, choose: Callable[[Connection], list[conversations.Row]]) -> list[str]:
        with self.store.writing() as db:
            rows = choose(db)
            for row in rows:
                erasure.forget(db, self.home, row)
                self.store.windows.evict(row.id)
        if rows:
            self.store.scrub(rewrite=True)
        return [row.name for row in rows]


def _copied(value: Any) -> Any:
    """Callers edit what they are given, and the window in memory must not change with it."""
    if type(value) is dict:
        return {k: v if type(v) is str else _copied(v) for k, v in value.items()}
    return list(map(_copied, value)) if type(value) is list else value
