"""The archive: a conversation's turns as text, in order, as far as the last one that was dropped.

Turns that are still in the window are in it too. So when they leave in their turn, the gaps on
either side and they themselves make one unbroken span.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from windowkeeper.elide.layout import count_lines, lay_out
from windowkeeper.elide.marker import Span, marker
from windowkeeper.window.pieces import Piece
from windowkeeper.window.turns import Turn
from windowkeeper.window.window import ARCHIVE, Archived, Copy, Lines, Window

HEADINGS = {"call": "call of", "result": "result of"}
MOST_RECOPIED = 5000  # lines


def archive(pieces: Sequence[Piece], folder: str, lines_before: int) -> Archived:
    sections, spans, line = [], {}, lines_before
    for piece in pieces:
        sections.append(section(piece, folder, _laid_out))
        heading, line = line + 1, line + count_lines(sections[-1])
        spans[piece.number] = (heading + 1, line)
    return Archived(pieces, "".join(sections), (lines_before + 1, line), spans)


def section(piece: Piece, folder: str, text_of: Callable[[Piece], str]) -> str:
    kind = piece.part.kind
    if kind == "reply":
        heading = "assistant"
    elif piece.tool:  # on one line, whatever its name has
        heading = " ".join([HEADINGS.get(kind, kind), *piece.tool.split()])
    else:
        heading = kind
    body = "\n".join(filter(None, [text_of(piece), *media_markers(piece, folder)]))
    return f"## {heading}\n{body}" + ("" if body.endswith("\n") else "\n")


def media_markers(piece: Piece, folder: str) -> list[str]:
    files = zip(piece.part.media, piece.media_files, strict=True)
    return [marker(f"1 {item.noun}", Span(folder + name)) for item, name in files]


def _laid_out(piece: Piece) -> str:
    return lay_out(piece.part.text)


def archive_turns(window: Window, going: Collection[Turn]) -> tuple[Window, dict[Turn, Archived]]:
    """Where each turn that is going stands in the archive, and the window that knows of it."""
    going = set(going)
    last = max((index for index, turn in enumerate(window.turns) if turn in going), default=-1)
    known, lines, unwritten = dict(window.archived), window.archive_lines, list(window.unwritten)
    found, has_begun = {}, False
    for turn in window.turns[: last + 1]:
        has_begun = has_begun or turn.speaker != "system"
        # Signed thinking may leave before its turn does, and the turn's lines must not change.
        pieces = [p for p in turn.pieces if not (p.is_thinking and window.format.signs_prefix)]
        key = tuple(piece.stored_as for piece in pieces or turn.pieces)
        if key not in known and (turn in going or (has_begun and not window.discards)):
            written = archive(pieces or turn.pieces, window.folder, lines)
            known[key], lines = lines, written.span[1]
            unwritten += [] if window.discards else [written]
            found[turn] = written
        if turn in going:
            start = known.pop(key)
            found[turn] = found.get(turn) or archive(pieces or turn.pieces, window.folder, start)
    known = {key: line for key, line in known.items() if key[0] in window.by_row}
    after = replace(window, archived=known, archive_lines=lines, unwritten=tuple(unwritten))
    return after, {turn: written for turn, written in found.items() if turn in going}


class Filing:
    """Gives each notice one span that has its turns and no others."""

    def __init__(self, window: Window, exact: bool) -> None:
        self.window, self._exact = window, exact

    def one_span(self, spans: Sequence[tuple[str, Lines]]) -> tuple[str, Lines | None]:
        """Turns that do not stand together in the archive are copied to a file of their own."""
        runs: list[tuple[str, Lines]] = []
        for file, (first, last) in spans:
            if runs and runs[-1][0] == file and (runs[-1][1][1] + 1 == first or not self._exact):
                start, end = runs.pop()[1]
                first, last = min(start, first), max(end, last)
            runs.append((file, (first, last)))
        if len(runs) < 2:
            return runs[0] if runs else (ARCHIVE, None)
        # To keep their order, an old turn that joins a gap has all of it copied again. Done to a
        # large gap at every cut, that would fill the disk, so there the turn goes at the end.
        large = [run for run in runs if run[0] != ARCHIVE and run[1][1] > MOST_RECOPIED]
        if longest := max(large, key=lambda run: run[1][1], default=None):
            runs.sort(key=lambda run: run is not longest)
        window, (file, (_, lines)) = self.window, runs[0]
        if file == ARCHIVE:
            file, lines = ARCHIVE.replace(".", f"-{window.archive_files + 1}."), 0
            window = replace(window, archive_files=window.archive_files + 1)
        else:  # it is this gap's own already, and only grows
            del runs[0]
        self.window = replace(window, unwritten=(*window.unwritten, Copy(file, tuple(runs))))
        return file, (1, lines + sum(last - first + 1 for _, (first, last) in runs))
