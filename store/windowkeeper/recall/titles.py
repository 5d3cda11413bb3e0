"""A conversation's title. The stored one is the user's first words, which may say nothing."""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import zip_longest

from windowkeeper.hosts import host_named
from windowkeeper.ledger import conversations, messages
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import Connection
from windowkeeper.window.turns import is_users_own

TITLE = 80  # characters
LOOKED_AT = 30  # texts in the user's name, many of which may be the host's
_COMMAND = re.compile(r"/[\w:-]+(?: |$)")
_SETTING = re.compile(r"/[\w:-]+(?: [\w.\[\]-]+)?")  # such as /mode, or /model opus


def titled(db: Connection, row: Row) -> Row:
    """The row, titled by the user's first words that are more than a command to the host."""
    if not _COMMAND.match(row.title or ""):
        return row
    pieces = messages.load_pieces(db, row, conversations.first_user_parts(db, row, LOOKED_AT))
    for piece, following in zip_longest(pieces, pieces[1:]):
        typed = host_named(row.host).as_typed(piece.part.text)
        words = " ".join(typed[: 4 * TITLE].split())[:TITLE]
        host_answered = (
            following is not None
            and following.number == piece.number + 1
            and following.part.host_text == "notification"
        )
        is_for_host = _SETTING.fullmatch(words) or (_COMMAND.match(words) and host_answered)
        if words and is_users_own(piece.part) and not is_for_host:
            return replace(row, title=words)
    return row
