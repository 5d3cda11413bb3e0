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
from windowkeeper.ledger import bodies, folders, messages
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import Connection, damaged
from windowkeeper.window.archive import archive
from windowkeeper.window.pieces import Piece
from windowkeeper.window.record import newly_elided
from windowkeeper.window.revision import Revision
from windowkeeper.window.window import ARCHIVE, Archived, Copy, Lines, Window

_PATH = re.compile(r"(.*)[/\\](\d{1,18})[/\\]([\w.-]+)", re.ASCII | re.DOTALL)
_PICTURES = "name GLOB '[0-9]*-*'"  # and documents; spelled as the index on them is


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
    return f"{folders.path_of(home, row)}{os.sep}"


def has_named_its_folder(window: Window) -> bool:
    """Whether one of the latest calls did, and so may have changed any file in it."""
    folder = re.compile(rf"[/\\]{Path(window.folder).name}\b")
    return any(folder.search(window.arguments_of(result)) for result in window.new_results)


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
        self._folder = folders.path_of(home, row)
        self.folder = folder_of(home, row)

    @classmethod
    def at(cls, db: Connection, home: Path, path: str) -> tuple[Originals, str]:
        """The conversation and file name of a marker's path. No other path is ever opened."""
        if (match := _PATH.fullmatch(path)) and bodies.valid_text(path) == path:
            earlier = db.execute("SELECT 1 FROM homes WHERE path = ?", [match[1]]).fetchone()
            ours = earlier or match[1] == str(home)
            row = folders.owner_of(db, match[2])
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
                length = chunk.last_line - chunk.first_line + 1
                lines = (line + 1, line + length)
                chunks.append(NewChunk(lines, content, chunk.parts, chunk.folder))
                line += length
                if chunk.last_line >= end:
                    break
        return chunks

    def keep(self, pieces: Iterable[Piece], window_id: int = 0) -> None:
        """Gives the text of each piece a file of its own."""
        for piece in pieces:
            if piece.part.text:
                self._write_once(piece, piece.file, window_id)

    def restore_missing(self, window: Window) -> None:
        """Rebuilds the files that the window's markers lead to, if gone or changed."""
        self._restore(self.doubtful(window))

    def doubtful(self, window: Window) -> list[str]:
        """Those of them whose seals are broken. After a call that named the folder, any file."""
        edited = [window.by_number[number] for number in window.edits]
        names = [piece.file for piece in edited if piece.part.text]
        names += {gap.file for gap in window.gaps if gap.span}
        return self._unsealed(names, "true" if has_named_its_folder(window) else _PICTURES)

    def _unsealed(self, names: list[str], others: str) -> list[str]:
        """Those with broken seals, of these files and of the `others`: a condition in SQL."""
        owned = "FROM originals WHERE conversation_id = ?1"
        ends = self._db.execute(
            f"WITH listed (file) AS (SELECT value FROM json_each(?2) UNION SELECT name {owned}"
            f" AND {others}) SELECT name, start + size, crc FROM listed CROSS JOIN originals"
            " WHERE conversation_id = ?1 AND name = file"
            f" AND last_line = (SELECT max(last_line) {owned} AND name = file)",
            [self.row.id, json.dumps(names)],
        )
        return [name for name, *seal in ends if not folders.is_sealed(self.folder + name, *seal)]

    def last_chunk(self, name: str) -> Chunk | None:
        return next(self._chunks(name, 0, "DESC LIMIT 1"), None)

    def read(self, name: str, first_line: int = 1) -> Iterator[tuple[int, bytes]]:
        """The chunks from the one that has this line, each with the number of its first line."""
        return ((chunk.first_line, content) for chunk, content in self._contents(name, first_line))

    def _contents(self, name: str, first_line: int) -> Iterator[tuple[Chunk, bytes]]:
        self._restore(self._unsealed([name], _PICTURES if _is_archive(name) else "false"))
        is_intact = True
        for chunk in self._unbroken_chunks(name, first_line):
            if (content := self._from_disk(name, chunk)) is None:
                content = self._from_ledger(name, chunk)
                if is_intact:
                    self._restore([name])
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
        if self.last_chunk(name):
            self._restore(self._unsealed([name], "false"))
            return
        content = _content(piece, name)
        lines = count_lines(content.decode(errors="replace")) if name.endswith(".txt") else 1
        self._append(name, [self._new((1, lines), content, [piece])], window_id)

    def _append(self, name: str, contents: Iterable[NewChunk], window_id: int) -> None:
        self._db.execute("INSERT OR IGNORE INTO homes VALUES (?)", [str(self._home)])
        path, last = self.path(name), self.last_chunk(name)
        if last:
            if self._unsealed([name], "false"):
                self._rebuild(name)  # it was changed, or a step that never committed added to it
            path.chmod(0o600)
        with path.open("ab") if last else folders.created(path) as file:
            for (first_line, last_line), content, parts, folder in contents:
                erased_lines = first_line - 1 - (last.last_line if last else 0)  # by `discard`
                file.write(b"\n" * erased_lines)
                sums = (file.tell(), len(content), zlib.crc32(content))
                last = Chunk(last_line, first_line, *sums, window_id, parts, folder)
                file.write(content)
                insert = "INSERT INTO originals VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
                self._db.execute(insert, [self.row.id, name, *last])
        if last:
            folders.seal(path, last.crc)

    def _restore(self, names: list[str]) -> None:
        """Rebuilds files, if a reader can at once. If not, the ledger still answers."""
        for name in names:
            try:
                # This takes the write lock, and fails if the reader's view is out of date. Without
                # it we might undo an append to the file, or bring back what was just erased.
                self._db.execute("DELETE FROM homes WHERE 0")
                self._rebuild(name)
            except (OSError, sqlite3.OperationalError):
                if not self._db.in_transaction:  # SQLite rolled back, so the step cannot go on
                    raise

    def _rebuild(self, name: str) -> None:
        path, chunks = self.path(name), list(self._chunks(name, 0))
        if not self._is_intact(name, chunks):  # as it is in a copy of the home, with new dates
            folders.unlink(path)  # if it cannot be written, no file is better than a wrong one
            draft = self.path(name + folders.DRAFT)
            try:
                with folders.created(draft) as file:
                    for chunk in chunks:
                        file.write(b"\n" * (chunk.start - file.tell()))
                        file.write(self._from_ledger(name, chunk))
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
        folders.seal(path, chunks[-1].crc)

    def _is_intact(self, name: str, chunks: list[Chunk]) -> bool:
        path = self.path(name)
        if path.is_symlink() or any(self._from_disk(name, chunk) is None for chunk in chunks):
            return False
        return path.stat().st_size == sum(chunk.size for chunk in chunks)

    def _from_disk(self, name: str, chunk: Chunk) -> bytes | None:
        """None if the file does not have it."""
        with suppress(OSError), self.path(name).open("rb") as file:
            file.seek(chunk.start)
            content = file.read(chunk.size)
            if (len(content), zlib.crc32(content)) == (chunk.size, chunk.crc):
                return content
        return None

    def _from_ledger(self, name: str, chunk: Chunk) -> bytes:
        pieces = messages.load_pieces(self._db, self.row, json.loads(chunk.parts))
        if _is_archive(name):
            content = archive(pieces, chunk.folder, 0).text.encode()
        else:
            content = _content(pieces[0], name)
        if zlib.crc32(content) != chunk.crc:
            raise damaged(f"the text of {self.path(name)}")
        return content


def _is_archive(name: str) -> bool:
    return name.startswith(Path(ARCHIVE).stem)


def _content(piece: Piece, name: str) -> bytes:
    if name == piece.file:
        return lay_out(piece.part.text).encode()
    return piece.part.media[piece.media_files.index(name)].content()
