"""The whole public API. Every door calls it, and each method hands its work to one module."""

from __future__ import annotations

import hashlib
import importlib.util
import logging
import os
import sys
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

from windowkeeper.accounts import explain, stats
from windowkeeper.accounts.replay.trials import Replay
from windowkeeper.config import Config, Endpoint, load_config
from windowkeeper.elide.marker import parse_span
from windowkeeper.errors import InputError, NotFoundError, PolicyError, StoreError
from windowkeeper.formats.base import Message, to_json
from windowkeeper.home import find_home
from windowkeeper.hosts import host_named
from windowkeeper.ledger import conversations, messages, preambles, reports, unmanaged
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import PATIENCE, Connection
from windowkeeper.ledger.originals import Originals, folder_of
from windowkeeper.ledger.store import Store
from windowkeeper.recall import listings, read, resume, search, sessions, titles
from windowkeeper.recall.query import Query
from windowkeeper.step import admit, host_window
from windowkeeper.step.append import Appended, append
from windowkeeper.step.batch import Batch, OnDifference, Origin
from windowkeeper.step.compact import Compacted, compact
from windowkeeper.step.intake import Incoming, Recent, checked_id, copied, plain, take_messages
from windowkeeper.step.model_calls import sent_at
from windowkeeper.step.prepare import Prepared, prepare
from windowkeeper.step.request import Request
from windowkeeper.step.usage import take_usage
from windowkeeper.strategies.admit import Limit
from windowkeeper.strategies.drop import is_over
from windowkeeper.transcripts import Transcript, importer
from windowkeeper.window.outgoing import stored_messages
from windowkeeper.window.policy import Distill, Policy, Summarizer, build_policy
from windowkeeper.window.read_backs import is_read_back
from windowkeeper.window.record import WindowRecord

if TYPE_CHECKING:  # these load an HTTP library, which few callers need
    import httpx2

    from windowkeeper.wire.relay import Relay

DAY = 86_400


@dataclass(frozen=True)
class WindowView:
    format: str | None  # None while the messages fit several
    tokens: int
    messages: list[Any]  # plain dicts, typed so that any SDK takes them


class WindowKeeper:
    """Stores conversations and manages their windows. Threads and processes may share a home."""

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        *,
        summarizer: Summarizer | None = None,
        clock: Callable[[], float] = time.time,
        lock_timeout_seconds: float = PATIENCE,
        expires: bool = True,
        config: Config | None = None,
    ) -> None:
        """With `expires` off, `expire_days` is first applied after a day, and not at once."""
        self.home = find_home(home)
        self.config = config or load_config(self.home)
        self._store = Store(self.home, lock_timeout_seconds)
        self._recent = Recent()
        self._clock = clock
        self._summarizer = summarizer
        self._summarizers: dict[str, Summarizer] = {}  # the part of a policy that no row can hold
        self._next_expiry = 0.0 if expires else clock() + DAY
        self._expire_daily()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._store.close()

    # A window that we make

    def prepare_request(
        self,
        conversation: str,
        request: Mapping[str, Any],
        *,
        format: str | None = None,
        usage: object = None,
        host: str | None = None,
        policy: Policy | None = None,
        **options: Any,
    ) -> Prepared:
        """The request to send in place of this one, which has the whole history.

        `usage` is the provider's report on the call before. The policy is the one given, or these
        options merged into the remembered one.
        """
        name, given = checked_id(conversation), Request(request, format, usage, Origin(host))
        return self._prepare(name, given, policy, options, "prepare_request")

    def _prepare(
        self,
        name: str,
        request: Request,
        given: object,
        options: Mapping[str, Any],
        door: str,
        is_sent: bool = True,
        taken: list[Incoming] | None = None,
        may_rewind: bool = True,
    ) -> Prepared:
        """A relay has `taken` the messages in already, and needs no copy of them back."""
        with self._store.reading() as db:
            row = conversations.find(db, name)
        policy = self._chosen_policy(name, row, given, options, door)
        is_named = "thinking" in policy.model_fields_set if given else options.get("thinking")
        if not is_named:
            policy = policy.model_copy(update={"thinking": request.thinking})
        copy, taken = taken is None, taken or self._recent.take(name, request.messages)
        batch = replace(request.batch(taken, row.format if row else None, policy), is_sent=is_sent)
        batch = batch if may_rewind else replace(batch, on_difference="only extend")
        prepared = prepare(self._store, name, request, batch, policy, self._clock(), copy)
        self._expire_daily()
        return prepared

    async def aprepare_request(
        self, conversation: str, request: Mapping[str, Any], **arguments: Any
    ) -> Prepared:
        """`prepare_request` in a worker thread, for asyncio and trio."""
        from anyio.to_thread import run_sync

        return await run_sync(partial(self.prepare_request, conversation, request, **arguments))

    def relay(self, options: Mapping[str, Any], door: str = "relay") -> Relay:
        """`prepare_request` for model calls that come as HTTP requests. Errors name `door`."""
        from windowkeeper.wire.relay import Relay

        prepare = partial(self._prepare, options={}, door=door)
        return Relay(self, self._store, prepare, self.policy(None, options, door))

    def http_client(
        self,
        conversation: str | None = None,
        *,
        httpx: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> httpx2.Client:
        """For `OpenAI(http_client=…)` and the like. `httpx` has the client's own settings."""
        from windowkeeper.wire.clients import Client

        return Client(self.relay(options, "http_client"), conversation, httpx or {})

    def async_http_client(
        self,
        conversation: str | None = None,
        *,
        httpx: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> httpx2.AsyncClient:
        """`http_client` for `AsyncOpenAI` and the like."""
        from windowkeeper.wire.clients import AsyncClient

        return AsyncClient(self.relay(options, "async_http_client"), conversation, httpx or {})

    def append_messages(
        self,
        conversation: str,
        messages: Sequence[object],
        *,
        format: str | None = None,
        usage: object = None,
        at: int | None = None,
        rewind: bool = False,
        host: str | None = None,
    ) -> Appended:
        """Stores messages, as dicts or as the SDK's own objects, all or none.

        With `at`, the position of the first one, those already stored are skipped. `usage` is the
        provider's report on the latest model step. `host` names the host that wrote them.
        """
        report = take_usage(usage)
        name = checked_id(conversation)
        taken = self._recent.take(name, messages) if at == 0 else take_messages(messages)
        on_difference: OnDifference = "rewind" if rewind else "take system prompt"
        batch = Batch(taken, format, Origin(host), report, at, on_difference)
        row, window, stored, _ = append(self._store, name, batch, self._clock())
        self._expire_daily()
        return Appended(stored, row.total, window.tokens)

    def compact_window(
        self, conversation: str, policy: Policy | None = None, *, focus: str = "", **options: Any
    ) -> Compacted:
        """Applies a policy: the one given, or these options merged into the remembered one.

        `focus` is text that `distill` should favour lines about.
        """
        row, window = self._store.snapshot(checked_id(conversation))
        policy = self._chosen_policy(conversation, row, policy, options, "compact_window")
        _, window, record = compact(self._store, row, window, policy, self._clock(), focus)
        return Compacted(window.tokens, not is_over(window, policy), record)

    def policy(
        self, conversation: str | None, options: Mapping[str, Any], door: str = "compact_window"
    ) -> Policy:
        """The policy that these options make for a conversation. Errors name `door`."""
        row = None
        if conversation is not None:
            with self._store.reading() as db:
                row = conversations.require(db, checked_id(conversation))
        return self._chosen_policy(conversation or "", row, None, options, door)

    def _chosen_policy(
        self, name: str, row: Row | None, given: object, options: Mapping[str, Any], door: str
    ) -> Policy:
        if given is not None:
            if options or type(given) is Policy or not isinstance(given, Policy):
                fault = "give either options or one policy, such as Distill(budget_tokens=8000)"
                raise PolicyError(door, [fault])
            if summarizer := getattr(given, "summarizer", None):
                self._summarizers[name] = summarizer
            return given
        defaults = self.config.policy_defaults()
        if summarizer := self._summarizers.get(name, self._summarizer):
            defaults["summarizer"] = summarizer
        policy = build_policy(door, options, row.options if row else None, defaults)
        if options.get("summarizer"):
            self._summarizers[name] = options["summarizer"]
        needs_sdk = isinstance(getattr(policy, "summarizer", None), Endpoint)
        if needs_sdk and not importlib.util.find_spec("openai"):
            raise PolicyError(door, ["the summariser needs windowkeeper's `summarize` extra"])
        return policy

    def get_window(
        self,
        conversation: str,
        *,
        at: int | None = None,
        call: int | str | None = None,
        copy: bool = True,
    ) -> WindowView:
        """The messages to send: now, as the record `at` left them, or at the model call `call`.

        Without `copy` they are the keeper's own objects, which must not be changed.
        """
        if at is not None and call is not None:
            raise InputError("get_window: give `at` or `call`, but not both")
        row, window = self._store.snapshot(checked_id(conversation), at)
        if call is not None:
            with self._store.reading() as db:
                window = sent_at(self._store, db, row, call)
        self._store.restore_files(row, window)
        sent = stored_messages(window, row.marks)
        return WindowView(
            row.format and window.format.name, window.tokens, copied(sent) if copy else sent
        )

    # One result at a time

    def shorten_result(
        self,
        conversation: str,
        tool: str,
        arguments: object,
        text: str,
        max_tokens: int,
        max_bytes: int | None = None,
        *,
        host: str | None = None,
    ) -> str:
        """Stores one tool call with its result, and returns the result cut to `max_tokens`."""
        limit = Limit.checked("shorten_result", {"max_tokens": max_tokens, "max_bytes": max_bytes})
        call_id = f"call_{uuid.uuid4().hex[:16]}"
        function = {"name": tool, "arguments": to_json(plain(arguments))}
        call = {"id": call_id, "type": "function", "function": function}
        step = {"role": "assistant", "content": None, "tool_calls": [call]}
        taken = take_messages([step, {"role": "tool", "tool_call_id": call_id, "content": text}])
        batch, name = Batch(taken, origin=Origin(host, kind="results")), checked_id(conversation)
        shorter = admit.admit_result(self._store, name, batch, limit, self._clock())
        self._expire_daily()
        return str((shorter or taken[-1].message)["content"])

    def admit_result(
        self,
        conversation: str,
        messages: Sequence[object],
        origin: Origin,
        *,
        preview_tokens: int | None = None,
    ) -> Message | None:
        """Stores a host's new result, after its call if that is new too, and drops its repetition.

        Returns the message to send in its place, if any. A result that the host would replace by
        a preview is cut to `preview_tokens`.
        """
        name, origin = checked_id(conversation), replace(origin, kind="results")
        batch = Batch(take_messages(messages), host_window.FORMAT, origin)
        if not admit.may_admit(self._store, name, batch, self.config.keep_tools):
            return None
        limit = Limit(max_tokens=preview_tokens, replaces_preview=True) if preview_tokens else None
        return admit.admit_result(self._store, name, batch, limit, self._clock())

    def is_read_back(self, tool: str, arguments: object) -> bool:
        """Whether a call fetches what left a window, so that its result must not be shortened."""
        return is_read_back(tool, to_json(arguments), [str(self.home)])

    # A window that a host holds

    def follow_window(
        self,
        conversation: str,
        messages: Sequence[Message],
        origin: Origin,
        *,
        is_tail: bool = False,
    ) -> bool:
        """Stores what is new in the host's window. False if a tail does not follow on from ours."""
        name, origin = checked_id(conversation), replace(origin, kind="followed")
        return host_window.follow(self._store, name, messages, is_tail, origin, self._clock())

    def compact_followed(
        self, conversation: str, budget_tokens: int, focus: str = ""
    ) -> WindowRecord | None:
        """Makes a window for the host to take. None if that would cost any of the user's words."""
        policy = self._host_policy(conversation, budget_tokens)
        return host_window.compact(self._store, conversation, policy, focus, self._clock())

    def can_compact_followed(self, conversation: str, budget_tokens: int) -> bool:
        policy = self._host_policy(conversation, budget_tokens)
        return host_window.can_compact(self._store, conversation, policy)

    def must_read_again(self, conversation: str, path: str) -> bool:
        """Whether a cut may have left the model with less of this file than it believes."""
        return host_window.must_read_again(self._store, checked_id(conversation), path)

    def note_host_summary(self, conversation: str) -> str:
        """Records that the host's summary took the place of every turn, and returns the notice."""
        name, note = checked_id(conversation), "the host's own summary took their place"
        window = host_window.drop_turns(self._store, name, lambda _: True, note, self._clock())
        return "\n".join(gap.text for gap in window.gaps if gap.text)

    def _host_policy(self, conversation: str, budget_tokens: int) -> Distill:
        host = host_named(self._store.snapshot(checked_id(conversation))[0].host)
        options = {"strategy": "distill", "budget_tokens": budget_tokens}
        options["keep_tools"] = [*host.kept_tools, *self.config.keep_tools]
        return cast(Distill, self.policy(None, options, "compact_followed"))

    # Files

    def compact_file(
        self, path: Path, transcript: Transcript, options: Mapping[str, Any], door: str
    ) -> tuple[str, Prepared]:
        """`prepare_request` on a stored copy of what a file holds. Returns the copy's id too."""
        body, policy = importer.request_in(transcript), self.policy(None, options, door)
        # Each file and policy has its own conversation, since a dropped turn stays dropped.
        identity = ascii([body, transcript.format, policy.model_dump()]).encode()
        name = f"{importer.default_id(path, transcript)}-{hashlib.sha256(identity).hexdigest()[:8]}"
        request = Request(body, transcript.format, origin=importer.origin_of(transcript))
        return name, self._prepare(checked_id(name), request, None, options, door, is_sent=False)

    def import_file(
        self, path: str | os.PathLike[str], conversation: str | None = None
    ) -> list[importer.Imported]:
        """Stores the file's conversation, then each subagent's. One with no messages is left out.

        The default id is `host:session`, `host:session:agent`, or a plain file's name. If that id
        holds something else, a suffix is added; a `conversation` that does is refused.
        """
        return importer.import_file(self._store, path, conversation, self._clock())

    def replay(self, options: Mapping[str, Any], door: str = "replay") -> Replay:
        """Scores of the strategies, to which transcripts can be added. Nothing is stored."""
        return Replay(door, options, self.config.policy_defaults())

    # Asking about what is stored

    def read_elided(
        self,
        path: str,
        pattern: str | None = None,
        cursor: str | None = None,
        *,
        within: str | None = None,
        max_bytes: int | None = None,
    ) -> read.Page:
        """A page of the original behind a marker. `within` refuses other conversations' files.

        `max_bytes` bounds the page, with the marker for the rest, in UTF-8.
        """
        return read.read_elided(self._store, path, pattern, cursor, within, max_bytes)

    def read_original(self, path: str, pattern: str | None = None) -> str | bytes:
        """All of the original behind a marker, unpaged."""
        return read.read_whole(self._store, path, pattern)

    def search_history(
        self,
        query: str,
        conversation: str | None = None,
        *,
        all_conversations: bool = False,
        limit: int = 20,
    ) -> search.Found:
        """The lines that have the query's words, in or out of the window, the best first."""
        name = None
        if not all_conversations:
            if conversation is None:
                raise InputError("search_history: give `conversation`, or set `all_conversations`")
            with self._store.reading() as db:
                name = self._row(db, conversation).name
        return search.search(self._store, Query(query), name, max(1, limit))

    def list_dropped_tools(
        self,
        conversation: str,
        record: int | None = None,
        cursor: str | None = None,
        limit: int = 40,
    ) -> listings.DroppedTools:
        """The results that were dropped or shortened: all of them, or one record's."""
        with self._store.reading() as db:
            row = self._row(db, conversation)
            folder = folder_of(self.home, row)
            return listings.dropped_tools(db, row, folder, record, cursor, max(1, limit))

    def list_window_records(
        self,
        conversation: str | None = None,
        *,
        tool: str | None = None,
        strategy: str | None = None,
        hold: str | None = None,
        since: str | None = None,
        until: str | None = None,
        cursor: str | None = None,
        limit: int = 10,
    ) -> listings.RecordPage:
        """Records, newest first: one conversation's, or everyone's."""
        wanted = {"tool": tool, "strategy": strategy, "hold": hold, "since": since, "until": until}
        with self._store.reading() as db:
            name = None if conversation is None else self._row(db, conversation).name
            return listings.record_page(db, name, cursor, max(1, limit), **wanted)

    def list_conversations(
        self, cursor: str | None = None, limit: int = 20
    ) -> listings.ConversationPage:
        """Conversations, the most recently added to first."""
        with self._store.reading() as db:
            return listings.conversation_page(db, cursor, max(1, limit))

    def find_conversation(self, conversation: str) -> listings.Conversation | None:
        with self._store.reading() as db:
            row = conversations.find(db, checked_id(conversation))
            return listings.listed(titles.titled(db, row)) if row else None

    def list_sessions(
        self, limit: int = 20, *, project: str | None = None, fold: sessions.Fold = "subagents"
    ) -> list[sessions.Session]:
        """Conversations as a person counts them, the most recently active first."""
        with self._store.reading() as db:
            return sessions.list_sessions(db, max(1, limit), project, fold)

    def conversation_meant(self, typed: str, *, live: bool = False) -> str:
        """The id that a person means by the start of one, or by a host's own id for a session.

        Of a session that is both live and imported it is the copy that has more of what was said,
        or with `live` the one that has the records. No other method takes part of an id.
        """
        with self._store.reading() as db:
            return sessions.meant(db, checked_id(typed), live)

    def folder_of(self, conversation: str) -> Path | None:
        """Where its files of originals are."""
        with self._store.reading() as db:
            row = conversations.find(db, checked_id(conversation))
        return Path(folder_of(self.home, row)) if row else None

    def resume(self, conversation: str, budget_tokens: int = resume.RESUME_BUDGET) -> str:
        """The conversation as text for a new chat to carry on from. Its own window is untouched."""
        return resume.resume(self._store, checked_id(conversation), budget_tokens)

    def stats(self, conversation: str | None = None) -> stats.Stats:
        """What was saved, net of what it cost: in one conversation, or in each and in all."""
        with self._store.reading() as db:
            if conversation is None:
                return stats.stats(db, self.home, conversations.newest(db, sys.maxsize))
            return stats.stats(db, self.home, [self._row(db, conversation)])

    def unmanaged_calls(self) -> dict[str, int]:
        """How many model calls a proxy or an HTTP client has sent on as they came, by reason."""
        return unmanaged.counts(self.home)

    def explain(self, conversation: str) -> explain.Explanation:
        """What the report page shows of a conversation."""
        with self._store.reading() as db:
            return explain.explain(self._store, db, self._row(db, conversation))

    def version_of(self, conversation: str) -> str:
        """Text that changes whenever the conversation or its window does."""
        with self._store.reading() as db:
            row = conversations.require(db, checked_id(conversation))
        return f"{row.id}.{row.version} {row.updated_at}"

    def report_path(self, conversation: str | None) -> Path:
        """Where its page, or the overview, is kept so that erasure reaches it."""
        return reports.path_of(self.home, conversation)

    def export(self, conversation: str) -> list[Message]:
        """The ledger's messages as they were given, less any that were superseded or discarded."""
        with self._store.reading() as db:
            row = conversations.require(db, checked_id(conversation))
            return [*preambles.current(db, row, exact=True).messages, *messages.export(db, row.id)]

    def _row(self, db: Connection, conversation: str) -> Row:
        """The conversation with this id, or marker: behind `wrap`, a model never sees an id."""
        if row := conversations.find(db, checked_id(conversation)):
            return row
        with suppress(NotFoundError):
            return Originals.at(db, self.home, parse_span(conversation).path)[0].row
        return conversations.require(db, conversation)

    # Erasing

    def forget(self, conversation: str) -> list[str]:
        """Erases a conversation, with every copy of its host's session and of its subagents.

        Returns their ids. If it fails, call it again: it finishes what was begun.
        """
        self._recent.forget([checked_id(conversation)])
        return self._recent.forget(self._store.forget_family(conversation))

    def forget_older_than(self, days: float) -> list[str]:
        """Erases the conversations that have been idle this long, and returns their ids."""
        if not days >= 0:
            raise InputError(f"days is {days!r}; allowed: a number, at least 0")
        since = self._clock() - days * DAY
        return self._recent.forget(self._store.forget_idle(since))

    def expire(self) -> list[str]:
        """Applies `expire_days`, if it is set. A keeper does so as it opens, and then daily."""
        days = self.config.expire_days
        return self.forget_older_than(days) if days else []

    def _expire_daily(self) -> None:
        if self.config.expire_days and (now := self._clock()) >= self._next_expiry:
            self._next_expiry = now + DAY
            try:
                self.expire()
            except StoreError as error:  # the caller's own work did not fail
                logging.getLogger("windowkeeper").warning("expire_days: %s", error)
