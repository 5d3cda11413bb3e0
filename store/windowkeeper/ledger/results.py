"""Finding stored results by the ids of their calls, in the window or out of it."""

from __future__ import annotations

import json
from collections.abc import Collection

from windowkeeper.formats.base import Format
from windowkeeper.ledger import messages
from windowkeeper.ledger.database import Connection
from windowkeeper.window.pieces import Piece


def first_results(
    db: Connection, conversation: int, format: Format, call_ids: Collection[str]
) -> list[Piece]:
    found = db.execute(
        "SELECT min(number) FROM parts WHERE conversation_id = ? AND kind = 'result'"
        " AND call_id IN (SELECT value FROM json_each(?)) GROUP BY call_id",
        [conversation, json.dumps(list(call_ids))],
    ).fetchall()
    return messages.load_pieces(db, conversation, format, [number for (number,) in found])
