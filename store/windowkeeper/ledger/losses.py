"""The `losses` table: each result that left the window, or was shortened, and where it is."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from windowkeeper.elide.layout import count_lines, lay_out
from windowkeeper.elide.marker import Span
from windowkeeper.ledger import moves
from windowkeeper.ledger.database import Connection
from windowkeeper.window.pieces import Piece
from windowkeeper.window.record import shrunk
from windowkeeper.window.revision import Revision
from windowkeeper.window.window import ARCHIVE

SHOWN_ARGUMENTS = 100  # characters
_UNRECORDED = "conversation_id = ?1 AND record_id IS NULL"


@dataclass(frozen=True)
class Loss:
    tool: str | None
    call: str | None  # the call's id
    arguments: str | None  # their start
    tokens: int  # of the original
    how: Literal["dropped", "elided"]
    recover_at: str | None


def insert(
    db: Connection, conversation: int, revision: Revision, record: int | None = None
) -> None:
    """Files the revision's losses. Those with no record wait for `assign` to give them one."""
    archives = not revision.after.discards
    lost: list[tuple[Piece, str, tuple[str | None, int | None, int | None]]] = [
        (p, "dropped", (ARCHIVE, *turn.piece_spans[p.number]) if archives else (None, None, None))
        for turn in revision.dropped
        for p in turn.pieces
        if p.part.kind == "result"
    ]
    for piece in shrunk(revision):
        if text := piece.part.text:
            lost.append((piece, "elided", (piece.file, 1, count_lines(lay_out(text)))))
        else:
            lost.append((piece, "elided", (piece.media_files[0], None, None)))
    for piece, how, place in sorted(lost, key=lambda loss: loss[0].number):
        call = revision.before.by_number.get(piece.call or 0)
        shows_call = call and call.part.kind == "call" and (archives or how == "elided")
        db.execute(
            "INSERT INTO losses VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [
                *(conversation, record, piece.stored_as, how),
                *(piece.tool, piece.part.call_id, piece.tokens, *place),
                call.part.text[:SHOWN_ARGUMENTS] if call and shows_call else None,
            ],
        )


def unrecorded(db: Connection, conversation: int) -> list[int]:
    query = f"SELECT part FROM losses WHERE {_UNRECORDED}"
    return [part for (part,) in db.execute(query, [conversation])]


def assign(db: Connection, conversation: int, record: int) -> None:
    with moves.masked(db, "losses", _UNRECORDED, [conversation]):
        db.execute(f"UPDATE losses SET record_id = ?2 WHERE {_UNRECORDED}", [conversation, record])


def revoke(db: Connection, conversation: int, everything: bool = False) -> None:
    """Forgets the orphans that no record has counted, and that have since been superseded."""
    moves.delete(
        db,
        "losses",
        f"{_UNRECORDED} AND (?2 OR"
        " (SELECT superseded FROM parts p JOIN messages m ON m.id = message_id"
        " WHERE p.conversation_id = ?1 AND p.number = losses.part))",
        [conversation, everything],
    )


def latest(db: Connection, conversation: int, record: int | None, folder: str) -> dict[int, Loss]:
    """The last that happened to each result, by its number, in the order that the results came."""
    of_record = "?2 IS NULL" if record is None else "record_id = ?2"
    found = db.execute(
        "SELECT part, tool, call, arguments, tokens, how, file, first_line, last_line, max(id)"
        f" FROM losses WHERE conversation_id = ?1 AND {of_record}"
        " GROUP BY part ORDER BY part",
        [conversation, record],
    )
    return {
        part: Loss(tool, call, arguments, tokens, how, file and str(Span(folder + file, a, b)))
        for part, tool, call, arguments, tokens, how, file, a, b, _ in found
    }
