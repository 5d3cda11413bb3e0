"""Which stored conversation a request belongs to.

With no id it is the one whose history the request extends, and such a conversation is never
rewound. An id names one agent's conversation: title calls and subagents that carry the same id
are told by their preamble or their history, and are then found as if they had none.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from windowkeeper.errors import InputError
from windowkeeper.formats.base import Format
from windowkeeper.hosts import host_named
from windowkeeper.ledger import conversations, lineage, preambles
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import Connection
from windowkeeper.ledger.store import Store
from windowkeeper.step.intake import Incoming
from windowkeeper.step.preamble import system_messages
from windowkeeper.wire.senders import Sender

COMPARED = 20  # stored conversations, at most
_DIGITS = str.maketrans("", "", "0123456789")
# A list of objects that are not the text blocks of a system prompt; or Codex's item of tools.
_TOOLS = re.compile(r'\[\{(?!"type": "text"|"text":)|\{.{0,80}"type": ?"additional_tools"')
# A system prompt that asks for a title or a summary says so at its start.
_CHORE = re.compile(r".{0,200}?\b(?:title|summar|name th(?:is|e) (?:chat|conv))", re.I | re.DOTALL)


class Found(NamedTuple):
    name: str
    must_rewind: bool = False  # the request does not extend what is stored under that name


@dataclass(frozen=True)
class Agent:
    """A preamble less its digits, since a date or a count in it makes no other agent."""

    texts: frozenset[str]

    @classmethod
    def of(cls, texts: Iterable[str]) -> Agent:
        return cls(frozenset(text.translate(_DIGITS) for text in texts))

    @property
    def has_tools(self) -> bool:
        return any(map(_TOOLS.match, self.texts))

    @property
    def names_a_chore(self) -> bool:
        return any(map(_CHORE.match, self.texts))

    def is_chore_for(self, other: Agent) -> bool:
        """A call for a title or a summary has its own system prompt, and no tools."""
        if self.has_tools or not self.texts.isdisjoint(other.texts):
            return False
        # A chat with no tools may change its own system prompt, so there only the words can tell.
        return other.has_tools or (self.names_a_chore and not other.names_a_chore)


class Finder:
    """Finds one request's conversation."""

    def __init__(
        self,
        store: Store,
        sender: Sender,
        format: Format,
        taken: Sequence[Incoming],
        fields: Sequence[preambles.Text],
        likely: str | None = None,
    ) -> None:
        """`likely` is the id of a recent request that looked like this one."""
        self._likely = likely
        self._store, self._sender, self._format = store, sender, format
        opening = system_messages(taken, format)
        self._preamble = [*opening, *fields]
        self._history = taken[len(opening) :]
        if not self._history:
            raise InputError("request has a system prompt, and no other message")
        self._digests = [one.digest for one in self._history]

    def conversation(self) -> Found:
        """The id to store the request under, which may be a new one."""
        given = self._sender.conversation
        with self._store.reading() as db:
            row = conversations.find(db, given) if given else None
            if given and not row:
                return Found(given)
            if row and self._is_same_agent(db, row):
                return Found(row.name, must_rewind=not self._extends(db, row))
            if not (row and self._came_second(db, row)):
                prefix = self._prefix(self._digests[0])
                return Found(self._extended(db) or lineage.new_id(db, prefix))
        self._set_aside(row)
        return Found(row.name)

    def own_conversation(self) -> str | None:
        """The id of one that has nothing beyond this request's history, if any is stored."""
        given = self._sender.conversation
        with self._store.reading() as db:
            row = conversations.find(db, given) if given else None
            return given if row and self._extends(db, row) else self._extended(db)

    def _set_aside(self, row: Row) -> None:
        """Frees the conversation's id."""
        with self._store.writing() as db:
            name = lineage.new_id(db, self._prefix(lineage.first_digest(db, row)))
            origin = self._sender.origin_of(name)
            conversations.update(db, row, name=name, session=origin.session, agent=origin.agent)

    def _is_same_agent(self, db: Connection, row: Row) -> bool:
        if not row.total:
            return True
        if self._sender.may_share_id and self._has_other_history(db, row):
            return False
        if self._has_same_preamble(db, row):
            return True
        stored = self._agent_of(db, row)
        if self._agent.is_chore_for(stored):
            return False
        if self._goes_on_from(db, row):
            return True
        if row.format != self._format.name:  # a caller may change providers between two steps
            return any(self._steps()) or not self._agent.texts.isdisjoint(stored.texts)
        # Other agents may open with the same words, but the model's own steps are not theirs.
        evidence = self._digests if self._agent == stored else self._steps()
        return not set(self._store.windows.history(db, row).digests).isdisjoint(evidence)

    def _has_other_history(self, db: Connection, row: Row) -> bool:
        """Whether it neither goes on from the stored one, nor shares a step, nor sums it up."""
        stored = self._store.windows.history(db, row).digests
        if row.format != self._format.name or stored[-1] in self._digests:
            return False
        if not set(stored).isdisjoint(self._steps()):
            return False
        host = host_named(self._sender.origin.host)
        parts = (part for one in self._history for part in self._format.read(one.message))
        return not any(p.kind == "user" and host.kind_of(p.text) == "summary" for p in parts)

    def _came_second(self, db: Connection, row: Row) -> bool:
        """Whether the id is this agent's, and a call for a title reached us first."""
        is_one_call = row.kind == "managed" and not row.iteration
        return is_one_call and self._agent_of(db, row).is_chore_for(self._agent)

    def _extended(self, db: Connection) -> str | None:
        """Of several, one with the same preamble comes first, and then the longest."""
        prefix, other = self._prefix(self._digests[0]), None
        text = self._preamble[0].digest if self._preamble else b""
        names = lineage.ending_within(db, prefix, self._likely, self._digests, text)
        for name in islice(names, COMPARED):
            row = conversations.require(db, name)
            if not self._extends(db, row):
                continue
            if self._has_same_preamble(db, row) or self._agent == self._agent_of(db, row):
                return name
            if not other and self._goes_on_from(db, row):
                other = None if self._agent.is_chore_for(self._agent_of(db, row)) else name
        return other

    def _extends(self, db: Connection, row: Row) -> bool:
        stored = self._store.windows.history(db, row).digests
        return row.format == self._format.name and stored == self._digests[: len(stored)]

    def _goes_on_from(self, db: Connection, row: Row) -> bool:
        return row.total < len(self._digests) and self._extends(db, row)

    def _has_same_preamble(self, db: Connection, row: Row) -> bool:
        return [text.digest for text in self._preamble] == lineage.preamble_digests(db, row)

    def _steps(self) -> Iterator[bytes]:
        """The digests of what the model said."""
        for one in self._history:
            if any(part.by_model for part in self._format.read(one.message)):
                yield one.digest

    @cached_property
    def _agent(self) -> Agent:
        return Agent.of(text.body.json for text in self._preamble)

    def _agent_of(self, db: Connection, row: Row) -> Agent:
        return Agent.of(lineage.preamble_texts(db, row))

    def _prefix(self, opening: bytes) -> str:
        """Shared by the conversations that open with this message, under this key."""
        kin = hashlib.sha256(self._sender.account + opening).hexdigest()[:16]
        given = self._sender.conversation
        return f"{given}:aside:{kin}-" if given else f"auto:{kin}-"
