"""The index for searching every conversation: which stretches may have which three characters.

A search brings it up to date, so a step never pays for it. It only narrows what is then scanned.
It holds no text: each trigram is hashed to a bucket, and a stretch's id is its slot.
"""

from __future__ import annotations

import json
import re
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from windowkeeper.ledger import signatures
from windowkeeper.ledger.database import Connection, Database
from windowkeeper.ledger.fold import fold
from windowkeeper.ledger.stretches import Stretch, pieces_in

STRETCH_TOKENS = 3_000  # longer stretches make the index smaller, and vaguer
STRETCHES_AT_ONCE = 100  # others wait to write meanwhile
MOST_BUCKETS = 24  # of one query: looking up another costs more than the scanning that it saves
NOBODY = 0  # the conversation of a stretch that was erased, whose slot is free

# Most stretches of numbers have most triples of digits, so long numbers are indexed by sixes too.
_LONG_NUMBER = re.compile(r"[0-9]{7,}")
_SIX = 6

_BEHIND = "SELECT id, indexed_part + 1, last_part FROM conversations WHERE indexed_part < last_part"
# Erasing rewrites a block of the index, which is too much for each step of `discard`.
_LASTING = "json_extract(policy, '$.retention') IS NOT 'discard'"
# It changes when a conversation is indexed or cut, and is missing once it may not be indexed.
_STATE = f"SELECT indexed_part, window_id FROM conversations WHERE id = ? AND {_LASTING}"


def catch_up(store: Database, seconds: float) -> bool:
    """Indexes what is new, for about this long at most. Returns whether it got to the end."""
    deadline = time.monotonic() + seconds
    with store.reading() as db:
        behind = db.execute(f"{_BEHIND} AND {_LASTING} ORDER BY updated_at").fetchall()
    waiting = [conversation for conversation, _, _ in behind]
    while waiting := _index_more(store, waiting):
        if time.monotonic() > deadline:
            return False
    return True


def stretches_with(db: Connection, words: Sequence[str]) -> list[Stretch]:
    """Every stretch that may have all these folded words, the newest conversation's first."""
    if not (alternatives := _alternatives(words)):
        everything = "SELECT id, 1, last_part FROM conversations ORDER BY updated_at DESC"
        return list(map(Stretch._make, db.execute(everything)))
    slots = {slot for buckets in alternatives for slot in signatures.slots_with(db, buckets)}
    indexed = db.execute(
        "SELECT c.id, s.first_part, s.last_part FROM search_stretches s"
        " CROSS JOIN conversations c ON c.id = conversation_id"
        " WHERE s.id IN (SELECT value FROM json_each(?))"
        " ORDER BY updated_at DESC, c.id DESC, first_part DESC",
        [json.dumps(list(slots))],
    )
    return list(map(Stretch._make, [*db.execute(f"{_BEHIND} ORDER BY +updated_at DESC"), *indexed]))


def erase(db: Connection, conversation: int) -> None:
    """Takes one conversation out of the index."""
    owned = "WHERE conversation_id = ?"
    slots = db.execute(f"SELECT id FROM search_stretches {owned}", [conversation]).fetchall()
    if slots:
        signatures.empty(db, [slot for (slot,) in slots])
        free = f"UPDATE search_stretches SET conversation_id = {NOBODY} {owned}"
        db.execute(free, [conversation])
        db.execute("UPDATE conversations SET indexed_part = 0 WHERE id = ?", [conversation])


def _index_more(store: Database, waiting: list[int]) -> list[int]:
    """Indexes the first few stretches of these conversations. Returns those that may have more."""
    with store.reading() as db:
        every = (stretch for one in waiting for stretch in _new_stretches(db, one))
        buckets = {one: _buckets_of(db, one) for one in islice(every, STRETCHES_AT_ONCE)}
        seen = {one: db.execute(_STATE, [one]).fetchone() for one, _, _ in buckets}
    if not buckets:
        return []
    with store.writing() as db:
        # Any other was indexed or erased meanwhile.
        same = {one for one in seen if db.execute(_STATE, [one]).fetchone() == seen[one]}
        slots = {_take_slot(db, one): buckets[one] for one in buckets if one.conversation in same}
        signatures.fill(db, slots)
    is_all = len(buckets) < STRETCHES_AT_ONCE
    return [] if is_all else waiting[waiting.index(list(seen)[-1]) :]


def _new_stretches(db: Connection, conversation: int) -> Iterator[Stretch]:
    if not (state := db.execute(_STATE, [conversation]).fetchone()):
        return
    first, last, size = state[0] + 1, state[0], 0
    query = "SELECT number, tokens FROM parts WHERE conversation_id = ? AND number > ? ORDER BY 1"
    for last, tokens in db.execute(query, [conversation, state[0]]).fetchall():
        if (size := size + tokens) >= STRETCH_TOKENS:
            yield Stretch(conversation, first, last)
            first, size = last + 1, 0
    if first <= last:
        yield Stretch(conversation, first, last)


def _take_slot(db: Connection, stretch: Stretch) -> int:
    update = "UPDATE conversations SET indexed_part = ? WHERE id = ?"
    db.execute(update, [stretch.last, stretch.conversation])
    free = f"SELECT min(id) FROM search_stretches WHERE conversation_id = {NOBODY}"
    taken = db.execute(f"REPLACE INTO search_stretches VALUES (({free}), ?, ?, ?)", stretch)
    return taken.lastrowid or 0


def _buckets_of(db: Connection, stretch: Stretch) -> set[int]:
    text = " ".join(piece.part.text for _, piece in pieces_in(db, stretch))
    words = set(fold(text).split())
    sixes = [six for number in _LONG_NUMBER.findall(" ".join(words)) for six in _sixes(number)]
    return set(_buckets({*_trigrams(words), *sixes}))


def _alternatives(words: Sequence[str]) -> list[list[int]]:
    """A stretch with the words has all buckets of one of these lists. Short words give none."""
    trigrams = list(dict.fromkeys(_trigrams(words)))
    taken = min(len(trigrams), MOST_BUCKETS)
    spread = [trigrams[i * len(trigrams) // taken] for i in range(taken)]
    if number := max(_LONG_NUMBER.findall(" ".join(words)), key=len, default=""):
        # It may start at an even or an odd place in a longer number.
        return [_buckets([*_sixes(number[odd:])[:MOST_BUCKETS], *spread]) for odd in (0, 1)]
    return [_buckets(spread)] if spread else []


def _trigrams(words: Iterable[str]) -> list[str]:
    return [word[i : i + 3] for word in words for i in range(len(word) - 2)]


def _sixes(digits: str) -> list[str]:
    """Those that start at even places."""
    return [digits[i : i + _SIX] for i in range(0, len(digits) - _SIX + 1, 2)]


def _buckets(grams: Iterable[str]) -> list[int]:
    return [zlib.crc32(gram.encode(errors="replace")) % signatures.BUCKETS for gram in grams]
