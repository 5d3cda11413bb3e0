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
_STILL_LOST = "part NOT IN (SELECT part FROM whole_in_window WHERE conversation_id = :id)"


@dataclass(frozen=True)
class Loss:
    tool: str | None
    call: str | None  # the call's id
    arguments: str | None  # their start
    tokens: int  # of the original
    how: Literal["dropped", "elided"]
    recover_at: str | None
    # Its size in the window, just before this loss and after. Release 0.1.0 stored neither.
    tokens_before: int | None
    tokens_after: int | None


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
            "INSERT INTO losses VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [
                *(conversation, record, piece.stored_as, how),
                *(piece.tool, piece.part.call_id, piece.tokens, *place),
                call.part.text[:SHOWN_ARGUMENTS] if call and shows_call else None,
                revision.before.tokens_of(piece),
                revision.after.tokens_of(piece) if how == "elided" else 0,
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
    """Each result's last loss, by its number, in the order that the results came.

    They are one record's, or else all of those that are not back in the window whole.
    """
    wanted = "record_id = :record" if record is not None else _STILL_LOST
    found = db.execute(
        "SELECT max(id), part, file, first_line, last_line, tokens_before, tokens_after,"
        f" tool, call, arguments, tokens, how FROM losses WHERE conversation_id = :id AND {wanted}"
        " GROUP BY part ORDER BY part",
        {"id": conversation, "record": record},
    )
    lost = {}
    for _, part, file, first, last, before, after, tool, call, arguments, tokens, how in found:
        recover_at = file and str(Span(folder + file, first, last))
        lost[part] = Loss(tool, call, arguments, tokens, how, recover_at, before, after)
    return lost
