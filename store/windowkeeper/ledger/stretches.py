"""Reading a run of a conversation's stored text, whether or not it is in the window."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from windowkeeper.ledger import conversations, messages
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import Connection
from windowkeeper.window.pieces import Piece


class Stretch(NamedTuple):
    """The messages whose first parts have these numbers, both ends included."""

    conversation: int
    first: int
    last: int


_BODIES = """
    SELECT m.id, m.first_part, m.body FROM parts p JOIN messages m ON m.id = p.message_id
    WHERE p.conversation_id = ? AND p.number BETWEEN ? AND ? AND p.number = m.first_part
    AND m.body IS NOT NULL ORDER BY p.number DESC"""


def pieces_in(
    db: Connection, stretch: Stretch, wanted: Callable[[str], bool] = bool
) -> Iterator[tuple[Row, Piece]]:
    """The pieces, newest first, of the messages whose JSON is `wanted`."""
    row = None
    for message_id, first_part, body in db.execute(_BODIES, stretch):
        if wanted(body) and (row := row or conversations.find_by_number(db, stretch.conversation)):
            numbers = messages.parts_of(db, row.id, message_id, first_part)
            pieces = messages.load_pieces(db, row, numbers)
            yield from ((row, piece) for piece in reversed(pieces))
