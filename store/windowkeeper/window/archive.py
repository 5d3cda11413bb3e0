"""Dropped turns as text, the way that the conversation's archive file holds them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from windowkeeper.elide.layout import count_lines, lay_out
from windowkeeper.elide.marker import Span, marker
from windowkeeper.window.pieces import Piece

HEADINGS = {"reply": "assistant", "call": "call of", "result": "result of"}


@dataclass(frozen=True)
class Archived:
    """One dropped turn, with the lines that it takes, and each piece's under its heading."""

    pieces: Sequence[Piece]
    text: str
    span: tuple[int, int]
    piece_spans: dict[int, tuple[int, int]]


def archive(pieces: Sequence[Piece], folder: str, lines_before: int) -> Archived:
    sections, spans, line = [], {}, lines_before
    for piece in pieces:
        sections.append(section(piece, folder, _laid_out))
        spans[piece.number] = (line + 2, line := line + count_lines(sections[-1]))
    return Archived(pieces, "".join(sections), (lines_before + 1, line), spans)


def section(piece: Piece, folder: str, text_of: Callable[[Piece], str]) -> str:
    kind = piece.part.kind
    heading = f"{HEADINGS.get(kind, kind)} {piece.tool}" if piece.tool else kind
    heading = HEADINGS["reply"] if kind == "reply" else " ".join(heading.split())
    body = "\n".join(filter(None, [text_of(piece), *media_markers(piece, folder)]))
    return f"## {heading}\n{body}" + "\n" * (not body.endswith("\n"))


def media_markers(piece: Piece, folder: str) -> list[str]:
    files = zip(piece.part.media, piece.media_files, strict=True)
    return [marker(f"1 {item.noun}", Span(folder + name)) for item, name in files]


def _laid_out(piece: Piece) -> str:
    return lay_out(piece.part.text)
