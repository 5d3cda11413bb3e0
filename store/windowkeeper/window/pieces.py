"""Pieces: the parts of stored messages, each numbered and placed in its turn."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from windowkeeper.calls.action import Action, action_of
from windowkeeper.calls.failure import says_it_failed
from windowkeeper.elide.blocks import Blocks
from windowkeeper.elide.outline import Outline
from windowkeeper.elide.words import words
from windowkeeper.formats.base import Message, Part
from windowkeeper.formats.limits import Load, load_of

Order = tuple[int, int]


@dataclass(frozen=True, eq=False, slots=True)
class Entry:
    """A message of the ledger, fit to send: it has no lone surrogates."""

    message: Message
    parts: list[Part]
    created_at: float
    position: int = -1  # rises through the history, with holes where messages were removed


@dataclass(frozen=True, eq=False)
class Piece:
    entry: Entry
    index: int  # among its message's parts
    number: int  # its place in the conversation, from 1
    tokens: int
    turn: int  # the number of its turn's first piece
    anchor: int  # the piece that it is sent behind: itself, but for a result
    call: int | None = None  # the call that a result answers
    bond: int | None = None  # another turn that stays or goes with this one
    tool: str | None = None
    new_row: int | None = None  # set if it has replaced another piece, and taken over its number

    @cached_property
    def part(self) -> Part:
        return self.entry.parts[self.index]

    @property
    def stored_as(self) -> int:
        """Its row in the ledger, which names its files and is never used again."""
        return self.new_row or self.number

    @cached_property
    def order(self) -> Order:
        return self.anchor, self.number

    @cached_property
    def by_model(self) -> bool:
        return self.part.by_model

    @property
    def is_thinking(self) -> bool:
        return self.part.kind == "thinking"

    @property
    def is_orphan(self) -> bool:
        return self.call is None and self.part.kind == "result" and not self.part.stands_alone

    @cached_property
    def outline(self) -> Outline:
        """Analysed on first use, and then kept for as long as the piece is in the window."""
        return Outline(self.part.text)

    @cached_property
    def blocks(self) -> Blocks:
        """Of a file."""
        return Blocks(self.outline)

    @cached_property
    def action(self) -> Action:
        """Of a call."""
        return action_of(self.tool, self.part.text)

    def has_failed(self, action: Action) -> bool:
        """Of a result. A file may begin with any words, so of a read only the flag counts."""
        return self.part.is_error or (action.purpose != "read" and self._says_it_failed)

    @cached_property
    def _says_it_failed(self) -> bool:
        return says_it_failed(self.part.text)

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(words(self.part.text))

    def load(self, edit: Edit | None) -> Load:
        """What it adds to a request, besides tokens."""
        return self._load(edit.text, edit.keeps_media) if edit else self._whole_load

    @cached_property
    def _whole_load(self) -> Load:
        return self._load(self.part.text, keeps_media=True)

    def _load(self, text: str, keeps_media: bool) -> Load:
        part = self.part
        sealed = part.unseen_tokens - sum(item.tokens for item in part.fixed_media)
        return load_of(text, part.fixed_media + (part.media if keeps_media else ()), sealed)

    @property
    def file(self) -> str:
        return f"{self.stored_as}.txt"

    @property
    def media_files(self) -> list[str]:
        return [f"{self.stored_as}-{n}.{item.suffix}" for n, item in enumerate(self.part.media, 1)]


@dataclass(frozen=True, eq=False, slots=True)
class Edit:
    """What is sent in place of a piece's content."""

    text: str
    tokens: int
    keeps_media: bool = False
    sources: frozenset[int] = frozenset()  # pieces that must be in view for the text to hold
