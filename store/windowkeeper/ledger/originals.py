"""The files that markers point at. The ledger is the truth: a file that differs is written again.

A file is a run of chunks, each with a checksum and the parts that it was made from. A result or
an image is one chunk, and the archive has one for every dropped turn.
"""

from __future__ import annotations

import json
import os
import re
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from windowkeeper.elide.layout import count_lines, lay_out
from windowkeeper.errors import NotFoundError
from windowkeeper.ledger import bodies, conversations, messages
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import Connection, damaged
from windowkeeper.window.archive import archive
from windowkeeper.window.pieces import Piece
from windowkeeper.window.record import newly_elided
from windowkeeper.window.revision import Revision
from windowkeeper.window.window import ARCHIVE, Archived, Copy, Lines, Window

_PATH = re.compile(r"(.*)[/\\](\d{1,18})[/\\]([\w.-]+)", re.ASCII | re.DOTALL)


class Chunk(NamedTuple):
    last_line: int
    first_line: int
    start: int  # in bytes
    size: int
    crc: int
    window_id: int
    parts: str  # JSON
    folder: str  # as the markers inside it spell it


def folder_of(home: Path, row: Row) -> str:
    """As markers spell it."""
    return f"{home / str(row.id)}{os.sep}"


def archive_spans(db: Connection, conversation: int) -> dict[int, tuple[int, int]]:
    """For each part that was ever dropped, the lines that its turn last took in the archive."""
    found = db.execute(
        "SELECT value, first_line, last_line FROM originals, json_each(parts)"
        " WHERE conversation_id = ? AND name = ? ORDER BY last_line",
        [conversation, ARCHIVE],
    )
    return {part: (first, last) for part, first, last in found}


class NewChunk(NamedTuple):
    lines: Lines
    content: bytes
    parts: str
    folder: str


class Originals:
    """One conversation's files, inside one transaction."""

    def __init__(self, db: Connection, home: Path, row: Row) -> None:
        self._db, self._home, self.row = db, home, row
        self._folder = home / str(row.id)
        self.folder = folder_of(home, row)

    @classmethod
    def at(cls, db: Connection, home: Path, path: str) -> tuple[Originals, str]:
        """The conversation and file name of a marker's path. No other path is ever opened."""
        if (match := _PATH.fullmatch(path)) and bodies.valid_text(path) == path:
            earlier = db.execute("SELECT 1 FROM homes WHERE path = ?", [match[1]]).fetchone()
            ours = earlier or match[1] == str(home)
            row = conversations.find_by_number(db, int(match[2]))
            if ours and row and (originals := cls(db, home, row)).last_chunk(match[3]):
                return originals, match[3]
        raise NotFoundError(
            f"the store holds no {path!r:.300}: give the path exactly as a marker shows it"
        )

    def path(self, name: str) -> Path:
        return self._folder / name

    def write(self, revision: Revision, window_id: int, stem: str = "turns") -> None:
        """Writes what the revision's markers point at, before they are committed.

        `stem` starts the names of the files of turns.
        """
        elided, unwritten = newly_elided(revision), revision.after.unwritten
        self.keep(elided, window_id)
        turns = [turn for turn in unwritten if isinstance(turn, Archived)]
        for piece in [*elided, *(piece for turn in turns for piece in turn.pieces)]:
            for name in piece.media_files:
                self._write_once(piece, name, window_id)
        if turns:
            texts = [self._new(turn.span, turn.text.encode(), turn.pieces) for turn in turns]
            self._append(ARCHIVE.replace("turns", stem), texts, window_id)
        for copy in unwritten:
            if isinstance(copy, Copy):
                name = copy.file.replace("turns", stem)
                self._append(name, self._copied(copy, name, stem), window_id)

    def _new(self, lines: Lines, content: bytes, pieces: Iterable[Piece]) -> NewChunk:
        return NewChunk(lines, content, str([piece.stored_as for piece in pieces]), self.folder)

    def _copied(self, copy: Copy, name: str, stem: str) -> list[NewChunk]:
        line = last.last_line if (last := self.last_chunk(name)) else 0
        chunks = []
        for file, (first, end) in copy.sources:
            for chunk, content in self._contents(file.replace("turns", stem), first):
                lines = (line + 1, line := line + 1 + chunk.last_line - chunk.first_line)
                chunks.append(NewChunk(lines, content, chunk.parts, chunk.folder))
                if chunk.last_line >= end:
                    break
        return chunks

    def keep(self, pieces: Iterable[Piece], window_id: int = 0) -> None:
        """Gives the text of each piece a file of its own."""
        for piece in pieces:
            if piece.part.text:
                self._write_once(piece, piece.file, window_id)

    def restore_missing(self, window: Window) -> None:
        """Rebuilds the files that the window's markers point at, if gone or resized."""
        edited = [window.by_number[number] for number in window.edits]
        names = [piece.file for piece in edited if piece.part.text]
        names += [name for piece in edited for name in piece.media_files]
        names += {gap.file for gap in window.gaps if gap.span}
        sizes = self._db.execute(
            "SELECT name, (SELECT start + size FROM originals WHERE conversation_id = ?1"
            " AND name = listed.name ORDER BY last_line DESC LIMIT 1)"
            " FROM (SELECT value AS name FROM json_each(?2)) AS listed",
            [self.row.id, json.dumps(names)],
        )
        for name, size in sizes.fetchall():
            if size is not None and not self._has_size(name, size):
                self._repair(name)

    def last_chunk(self, name: str) -> Chunk | None:
        return next(self._chunks(name, 0, "DESC LIMIT 1"), None)

    def read(self, name: str, first_line: int = 1) -> Iterator[tuple[int, bytes]]:
        """The chunks from the one that has this line, each with the number of its first line."""
        return ((chunk.first_line, content) for chunk, content in self._contents(name, first_line))

    def _contents(self, name: str, first_line: int) -> Iterator[tuple[Chunk, bytes]]:
        is_intact = True
        for chunk in self._unbroken_chunks(name, first_line):
            content = b""
            with suppress(OSError), self.path(name).open("rb") as file:
                file.seek(chunk.start)
                content = file.read(chunk.size)
            if (len(content), zlib.crc32(content)) != (chunk.size, chunk.crc):
                content = self._from_ledger(name, chunk)
                if is_intact:
                    self._repair(name)
                is_intact = False
            yield chunk, content

    def _chunks(self, name: str, line: int, order: str = "") -> Iterator[Chunk]:
        query = (
            f"SELECT {', '.join(Chunk._fields)} FROM originals"
            f" WHERE conversation_id = ? AND name = ? AND last_line >= ? ORDER BY last_line {order}"
        )
        return map(Chunk._make, self._db.execute(query, [self.row.id, name, line]))

    def _unbroken_chunks(self, name: str, line: int) -> Iterator[Chunk]:
        """SQLite may step over the rows of a damaged page without a word."""
        last = None
        for chunk in self._chunks(name, line):
            blank_lines = chunk.first_line - last.last_line - 1 if last else 0
            if last and chunk.start != last.start + last.size + blank_lines:
                break
            yield (last := chunk)
        if last != self.last_chunk(name):
            raise damaged(f"the index of {self.path(name)}")

    def _write_once(self, piece: Piece, name: str, window_id: int) -> None:
        if not self.last_chunk(name):
            content = _content(piece, name)
            lines = count_lines(content.decode(errors="replace")) if name.endswith(".txt") else 1
            self._append(name, [self._new((1, lines), content, [piece])], window_id)

    def _append(
        self,
        name: str,
        contents: Iterable[NewChunk],
        window_id: int,
    ) -> None:
        self._db.execute("INSERT OR IGNORE INTO homes VALUES (?)", [str(self._home)])
        self._folder.mkdir(0o700, exist_ok=True)
        path, last = self.path(name), self.last_chunk(name)
        end, lines = (last.start + last.size, last.last_line) if last else (0, 0)
        if last and not self._has_size(name, end):
            self._rebuild(name)  # it was changed, or a step that never committed added to it
        path.touch(0o600)
        with path.open("r+b") as file:
            file.seek(end)
            for (first_line, last_line), content, parts, folder in contents:
                file.write(b"\n" * (first_line - 1 - lines))  # where `discard` erased turns
                lines = last_line
                sums = (file.tell(), len(content), zlib.crc32(content))
                chunk = Chunk(last_line, first_line, *sums, window_id, parts, folder)
                file.write(content)
                insert = "INSERT INTO originals VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
                self._db.execute(insert, [self.row.id, name, *chunk])
            file.truncate()

    def _has_size(self, name: str, size: int) -> bool:
        try:
            return os.stat(self.folder + name).st_size == size  # noqa: PTH116  # at every step
        except OSError:
            return False

    def _repair(self, name: str) -> None:
        """Rebuilds a file for a reader, if it can at once. If not, the ledger still answers."""
        with suppress(OSError, sqlite3.OperationalError):
            # This takes the write lock, and fails if the reader's view is out of date. Without it
            # we might undo an append to the file, or bring back what was just erased.
            self._db.execute("DELETE FROM homes WHERE 0")
            self._rebuild(name)

    def _rebuild(self, name: str) -> None:
        self._folder.mkdir(0o700, exist_ok=True)
        draft = self.path(f"{name}.draft")
        try:
            draft.touch(0o600)
            with draft.open("wb") as file:
                for chunk in self._chunks(name, 0):
                    file.write(b"\n" * (chunk.start - file.tell()))
                    file.write(self._from_ledger(name, chunk))
            draft.replace(self.path(name))
        finally:
            draft.unlink(missing_ok=True)

    def _from_ledger(self, name: str, chunk: Chunk) -> bytes:
        pieces = messages.load_pieces(self._db, self.row, json.loads(chunk.parts))
        if name.startswith(Path(ARCHIVE).stem):
            content = archive(pieces, chunk.folder, 0).text.encode()
        else:
            content = _content(pieces[0], name)
        if zlib.crc32(content) != chunk.crc:
            raise damaged(f"the text of {self.path(name)}")
        return content


def _content(piece: Piece, name: str) -> bytes:
    if name == piece.file:
        return lay_out(piece.part.text).encode()
    return piece.part.media[piece.media_files.index(name)].content()
