"""The index for searching every conversation: which stretches have which three characters.

A search brings it up to date, so a step never pays for it. It only narrows what is then scanned.
"""

from __future__ import annotations

import re
import time
from collections.abc import Sequence

from windowkeeper.ledger.database import Connection, Database
from windowkeeper.ledger.fold import fold
from windowkeeper.ledger.stretches import Stretch, pieces_in

STRETCH_TOKENS = 3_000  # longer stretches make the index smaller, and vaguer
STRETCHES_AT_ONCE = 50  # others wait to write meanwhile
MOST_TRIGRAMS = 16  # of one query: looking up another costs more than the scanning that it saves

# Most stretches of numbers have most triples of digits, so long numbers are indexed by sixes too.
_LONG_NUMBER = re.compile(r"[0-9]{7,}")
_PRIVATE_USE = 0xE000

_BEHIND = "SELECT id, indexed_part + 1, last_part FROM conversations WHERE indexed_part < last_part"
# Text cannot be taken out of the index at a step's cost, so what will be erased never enters it.
_LASTING = "json_extract(policy, '$.retention') IS NOT 'discard'"


def catch_up(store: Database, seconds: float) -> bool:
    """Indexes what is new, for about this long at most. Returns whether it got to the end."""
    deadline = time.monotonic() + seconds
    with store.reading() as db:
        behind = db.execute(f"{_BEHIND} AND {_LASTING} ORDER BY updated_at").fetchall()
    for conversation, _, _ in behind:
        while _index_more(store, conversation):
            if time.monotonic() > deadline:
                return False
    return True


def stretches_with(db: Connection, words: Sequence[str]) -> list[Stretch]:
    """Every stretch that may have all these folded words, roughly the newest first."""
    if not (expression := _expression(words)):
        everything = "SELECT id, 1, last_part FROM conversations ORDER BY updated_at DESC"
        return list(map(Stretch._make, db.execute(everything)))
    indexed = db.execute(
        "SELECT conversation_id, first_part, last_part FROM search_stretches WHERE id IN"
        " (SELECT rowid FROM search_trigrams WHERE search_trigrams MATCH ?) ORDER BY id DESC",
        [expression],
    )
    return list(map(Stretch._make, [*db.execute(f"{_BEHIND} ORDER BY +updated_at DESC"), *indexed]))


def erase(db: Connection, conversation: int) -> None:
    """Empties the index if it has any of this conversation: FTS5 only masks a deleted row."""
    query = "SELECT indexed_part FROM conversations WHERE id = ?"
    if db.execute(query, [conversation]).fetchone()[0]:
        db.execute("INSERT INTO search_trigrams (search_trigrams) VALUES ('delete-all')")
        db.execute("DELETE FROM search_stretches")
        db.execute("UPDATE conversations SET indexed_part = 0")


def _index_more(store: Database, conversation: int) -> bool:
    state = f"SELECT indexed_part, window_id FROM conversations WHERE id = ? AND {_LASTING}"
    with store.reading() as db:
        seen = db.execute(state, [conversation]).fetchone()
        stretches = _next_stretches(db, conversation, seen[0]) if seen else []
        texts = [_words(db, stretch) for stretch in stretches]
    if not stretches:
        return False
    with store.writing() as db:
        if db.execute(state, [conversation]).fetchone() != seen:
            return True  # it was indexed or erased meanwhile
        for stretch, text in zip(stretches, texts, strict=True):
            added = db.execute("INSERT INTO search_stretches VALUES (NULL, ?, ?, ?)", stretch)
            insert = "INSERT INTO search_trigrams (rowid, words) VALUES (?, ?)"
            db.execute(insert, [added.lastrowid, text])
        update = "UPDATE conversations SET indexed_part = ? WHERE id = ?"
        db.execute(update, [stretches[-1].last, conversation])
    return True


def _next_stretches(db: Connection, conversation: int, indexed: int) -> list[Stretch]:
    stretches: list[Stretch] = []
    first, last, size = indexed + 1, indexed, 0
    query = "SELECT number, tokens FROM parts WHERE conversation_id = ? AND number > ? ORDER BY 1"
    for last, tokens in db.execute(query, [conversation, indexed]):
        if (size := size + tokens) >= STRETCH_TOKENS:
            stretches.append(Stretch(conversation, first, last))
            first, size = last + 1, 0
            if len(stretches) == STRETCHES_AT_ONCE:
                break
    return stretches + [Stretch(conversation, first, last)] * (first <= last)


def _words(db: Connection, stretch: Stretch) -> str:
    text = " ".join(piece.part.text for _, piece in pieces_in(db, stretch))
    # The tokenizer stops at a NUL.
    words = " ".join(dict.fromkeys(fold(text).replace("\0", " ").split()))
    return words + "".join(map(_paired, _LONG_NUMBER.findall(words)))


def _expression(words: Sequence[str]) -> str:
    """What FTS5 is asked. It is empty if the index can rule nothing out."""
    if number := max(_LONG_NUMBER.findall(" ".join(words)), key=len, default=""):
        # It may start at an even or an odd place in a longer number.
        even, odd = _all_of([_paired(number)]), _all_of([_paired(number[1:])])
        rest = _all_of([piece for word in words for piece in word.split(number)])
        return " AND ".join(filter(None, [f"(({even}) OR ({odd}))", rest]))
    return _all_of(words)


def _all_of(words: Sequence[str]) -> str:
    trigrams = dict.fromkeys(word[i : i + 3] for word in words for i in range(len(word) - 2))
    quoted = ['"' + t.replace('"', '""') + '"' for t in trigrams if "\0" not in t]
    taken = min(len(quoted), MOST_TRIGRAMS)
    return " AND ".join(quoted[i * len(quoted) // taken] for i in range(taken))


def _paired(digits: str) -> str:
    """One character for every two digits."""
    return "".join(chr(_PRIVATE_USE + int(digits[i : i + 2])) for i in range(0, len(digits) - 1, 2))
