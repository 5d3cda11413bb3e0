"""The only code that removes what was said: `forget`, and `retention="discard"`.

Files go first: they can be rebuilt if the transaction fails, but not found once it succeeds.
Rows are deleted and rewritten as moves.py says. What remains to do after the commit is a debt.
"""

from __future__ import annotations

import json
from collections.abc import Collection
from pathlib import Path

from windowkeeper.elide.marker import counted, marker
from windowkeeper.formats.base import Format
from windowkeeper.ledger import (
    bodies,
    conversations,
    debts,
    folders,
    losses,
    messages,
    moves,
    reports,
    trigrams,
)
from windowkeeper.ledger.conversations import Row
from windowkeeper.ledger.database import Connection
from windowkeeper.ledger.messages import SUPERSEDED, parts_of
from windowkeeper.window.window import Window

_OWNED = "conversation_id = ?1"
_LISTED = "(SELECT value FROM json_each(?2))"


def family(db: Connection, row: Row) -> list[Row]:
    """The conversation, then every other copy of its session and of its subagents.

    Where no host names a session, the side calls of a conversation have its id as theirs.
    """
    found = db.execute(
        "SELECT id FROM conversations WHERE session = ?1 AND host IS ?2"
        " AND (?3 IS NULL OR agent = ?3) AND id != ?4 ORDER BY name",
        [row.session or row.name, row.host, row.agent, row.id],
    )
    return [row, *filter(None, [conversations.find_by_number(db, one) for (one,) in found])]


def forget(db: Connection, home: Path, row: Row) -> None:
    listed = db.execute(f"SELECT name FROM originals WHERE {_OWNED}", [row.id])
    folders.remove_files(home, row, {name for (name,) in listed})
    reports.erase(home, row)
    trigrams.erase(db, row.id)
    for table in moves.QUOTING:
        moves.delete(db, table, _OWNED, [row.id])
    db.execute("DELETE FROM conversations WHERE id = ?", [row.id])  # other tables follow


def discard(db: Connection, row: Row, window: Window, dropped: Collection[int]) -> None:
    """Erases the dropped parts' turns, what is superseded, and all that left before."""
    if any(gap.span for gap in window.gaps):
        return  # nothing has left since it was chosen, and a notice still points at the archive
    debts.note(db)
    messages.supersede_other_formats(db, row.id)  # they may lose text here
    _erase_replaced_preambles(db, row)
    reports.erase(Path(window.home), row)
    filed = _erase_files(db, row, window)
    kept = {*window.by_row, *losses.unrecorded(db, row.id)}  # the next record reads, then erases
    gone = _rest_of_turns(db, row, {*dropped, *filed, *_superseded(db, row)}) - kept
    if not gone:
        return
    trigrams.erase(db, row.id)
    if filed:  # only what left under the other retention has these
        _erase_excerpts(db, row, gone)
        _erase_subjects(db, row)
    _erase_summarizer_errors(db, row, since=0 if filed else _previous_drop(db, row))
    _erase_parts(db, row, window.format, gone, kept)


def _erase_replaced_preambles(db: Connection, row: Row) -> None:
    db.execute(
        "UPDATE preambles SET body = '', is_message = 0, digest = randomblob(16)"
        f" WHERE {_OWNED} AND body != '' AND id NOT IN {_LISTED}",
        [row.id, row.preamble or "[]"],
    )


def _erase_excerpts(db: Connection, row: Row, parts: set[int]) -> None:
    """Of these results, and of the arguments of their calls."""
    chosen, values = f"{_OWNED} AND part IN {_LISTED}", [row.id, json.dumps(list(parts))]
    db.execute(f"UPDATE edits SET text = '', crc = NULL WHERE {chosen}", values)
    blank = "arguments = NULL, file = NULL, first_line = NULL, last_line = NULL"
    db.execute(f"UPDATE losses SET {blank} WHERE {chosen}", values)


def _erase_summarizer_errors(db: Connection, row: Row, since: int) -> None:
    """An error may quote the prompt. A note keeps our own words, which end at its first colon."""
    db.execute(
        "UPDATE window_records SET note = substr(note, 1, instr(note, ':') - 1)"
        f" WHERE {_OWNED} AND id >= ?2 AND summary IS NOT NULL AND instr(note, ':')",
        [row.id, since],
    )


def _previous_drop(db: Connection, row: Row) -> int:
    """The last record but one that dropped anything, or 0. Those before it have been seen to."""
    query = f"SELECT id FROM window_records WHERE {_OWNED} AND removed_message_count"
    found = db.execute(f"{query} ORDER BY id DESC LIMIT 1 OFFSET 1", [row.id]).fetchone()
    return int(found[0]) if found else 0


def _erase_parts(db: Connection, row: Row, format: Format, gone: set[int], kept: set[int]) -> None:
    listed = [row.id, json.dumps(list(gone))]
    chosen = f"FROM parts WHERE {_OWNED} AND number IN {_LISTED}"
    if db.execute(f"SELECT 1 {chosen} AND kind = 'user'", listed).fetchone():
        db.execute(f"UPDATE titles SET text = NULL WHERE {_OWNED}", [row.id])
    for (message_id,) in db.execute(f"SELECT DISTINCT message_id {chosen}", listed).fetchall():
        for copy in [*_superseded_copies(db, message_id), message_id]:
            _erase_blocks(db, row, format, copy, kept)


def _superseded(db: Connection, row: Row) -> list[int]:
    found = db.execute(
        f"SELECT id, first_part FROM messages WHERE {_OWNED} AND superseded = {SUPERSEDED}"
        " AND body IS NOT NULL",
        [row.id],
    )
    return [part for message in found.fetchall() for part in parts_of(db, row.id, *message)]


def _erase_subjects(db: Connection, row: Row) -> None:
    """The notices of earlier windows quote the calls that are being erased."""
    query = f"SELECT id, layout FROM windows WHERE {_OWNED}"
    for window_id, text in db.execute(query, [row.id]).fetchall():
        layout = json.loads(text)
        quoting = [g for g in layout["gaps"] if any(deed[2] for deed in g.get("deeds", []))]
        for gap in quoting:
            gap |= {"deeds": [], "text": marker(counted(gap["turns"], "turn"))}
        if quoting:
            moves.update(db, "windows", window_id, layout=json.dumps(layout))


def _erase_files(db: Connection, row: Row, window: Window) -> set[int]:
    """Removes each file that has anything from outside the window, and returns those parts."""
    gone: set[int] = set()
    names, doomed = set(), set()
    for name, parts in db.execute(f"SELECT name, parts FROM originals WHERE {_OWNED}", [row.id]):
        names.add(name)
        if outside := {part for part in json.loads(parts) if part not in window.by_row}:
            gone |= outside
            doomed.add(name)
    folders.remove_files(Path(window.home), row, names, kept=names - doomed)
    delete = f"DELETE FROM originals WHERE {_OWNED} AND name IN {_LISTED}"
    db.execute(delete, [row.id, json.dumps(list(doomed))])
    return gone


def _rest_of_turns(db: Connection, row: Row, parts: set[int]) -> set[int]:
    """These parts, and those that left their turns earlier, as stale thinking does."""
    found = db.execute(
        f"WITH turns AS (SELECT turn FROM parts WHERE {_OWNED} AND number IN {_LISTED})"
        f" SELECT number FROM parts WHERE {_OWNED} AND turn IN turns"
        " AND number >= (SELECT min(turn) FROM turns)",
        [row.id, json.dumps(list(parts))],
    )
    return {number for (number,) in found}


def _superseded_copies(db: Connection, message_id: int) -> list[int]:
    found = db.execute(
        "SELECT copy.id FROM messages m JOIN messages copy USING (conversation_id, digest)"
        f" WHERE m.id = ? AND copy.superseded = {SUPERSEDED}",
        [message_id],
    )
    return [copy for (copy,) in found]


def _erase_blocks(
    db: Connection, row: Row, format: Format, message_id: int, kept: set[int]
) -> None:
    """All but the parts that are `kept`: the user's words may share a message with results."""
    query = "SELECT body, has_bytes, first_part FROM messages WHERE id = ?"
    body, has_bytes, first_part = db.execute(query, [message_id]).fetchone()
    blocks = parts_of(db, row.id, message_id, first_part)
    staying = sorted(block for number, block in blocks.items() if number in kept)
    if staying:
        message = bodies.decode(bodies.Body(body, has_bytes))
        rest = bodies.encode(format.select(message, staying)).json
        moves.update(db, "messages", message_id, body=rest, crc=bodies.checksum(rest))
    else:
        db.execute("UPDATE messages SET body = NULL, crc = NULL WHERE id = ?", [message_id])
    db.executemany(
        "UPDATE parts SET block = ? WHERE conversation_id = ? AND number = ?",
        [
            (staying.index(block) if block in staying else None, row.id, number)
            for number, block in blocks.items()
        ],
    )
