"""The half of `WindowKeeper` that asks about what is stored, and changes no window."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from pathlib import Path

from windowkeeper import explaining, lookups, reading, savings, searching
from windowkeeper.elide.marker import parse_span
from windowkeeper.errors import InputError, NotFoundError
from windowkeeper.formats.base import Message
from windowkeeper.intake import checked_id
from windowkeeper.ledger import conversations, messages
from windowkeeper.ledger.database import Connection
from windowkeeper.ledger.originals import Originals
from windowkeeper.ledger.store import Store
from windowkeeper.matching import Query


class Queries:
    home: Path
    store: Store

    def read_elided(
        self,
        path: str,
        pattern: str | None = None,
        cursor: str | None = None,
        *,
        within: str | None = None,
    ) -> reading.Page:
        """A page of the original behind a marker. `within` refuses other conversations' files."""
        return reading.read_elided(self.store, path, pattern, cursor, within)

    def read_original(self, path: str, pattern: str | None = None) -> str | bytes:
        """All of the original behind a marker, unpaged."""
        return reading.read_whole(self.store, path, pattern)

    def search_history(
        self,
        query: str,
        conversation: str | None = None,
        *,
        all_conversations: bool = False,
        limit: int = 20,
    ) -> searching.Found:
        """The lines that have the query's words, in or out of the window, the best first."""
        name = None
        if not all_conversations:
            if conversation is None:
                raise InputError("search_history: give `conversation`, or set `all_conversations`")
            with self.store.reading() as db:
                name = self._row(db, conversation).name
        return searching.search(self.store, Query(query), name, max(1, limit))

    def list_dropped_tools(
        self,
        conversation: str,
        record: int | None = None,
        cursor: str | None = None,
        limit: int = 40,
    ) -> lookups.DroppedTools:
        """The results that were dropped or shortened: all of them, or one record's."""
        with self.store.reading() as db:
            row = self._row(db, conversation)
            folder = f"{self.home / str(row.id)}{os.sep}"
            return lookups.dropped_tools(db, row, folder, record, cursor, max(1, limit))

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
    ) -> lookups.RecordPage:
        """Records, newest first: one conversation's, or everyone's."""
        wanted = {"tool": tool, "strategy": strategy, "hold": hold, "since": since, "until": until}
        with self.store.reading() as db:
            name = None if conversation is None else self._row(db, conversation).name
            return lookups.record_page(db, name, cursor, max(1, limit), **wanted)

    def list_conversations(
        self, cursor: str | None = None, limit: int = 20
    ) -> lookups.ConversationPage:
        """Conversations, the most recently added to first."""
        with self.store.reading() as db:
            return lookups.conversation_page(db, cursor, max(1, limit))

    def stats(self, conversation: str | None = None) -> savings.Stats:
        """What was saved, net of what it cost: in one conversation, or in each and in all."""
        with self.store.reading() as db:
            if conversation is None:
                return savings.stats(db, self.home, conversations.newest(db, sys.maxsize))
            return savings.stats(db, self.home, [self._row(db, conversation)])

    def explain(self, conversation: str) -> explaining.Explanation:
        """What the report page shows of a conversation."""
        with self.store.reading() as db:
            return explaining.explain(self.store, db, self._row(db, conversation))

    def export(self, conversation: str) -> list[Message]:
        """The ledger's messages as they were given, less any that were superseded or discarded."""
        with self.store.reading() as db:
            return list(messages.export(db, conversations.require(db, checked_id(conversation)).id))

    def _row(self, db: Connection, conversation: str) -> conversations.Row:
        """The conversation with this id, or marker: behind `wrap`, a model never sees an id."""
        if row := conversations.find(db, checked_id(conversation)):
            return row
        with suppress(NotFoundError):
            return Originals.at(db, self.home, parse_span(conversation).path)[0].row
        return conversations.require(db, conversation)
