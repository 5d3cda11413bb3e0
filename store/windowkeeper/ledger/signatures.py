"""The `search_bits` table: for each slot, a set of buckets, laid out to be searched by bucket.

Slots come in blocks. In a block, each bucket has a slice with one bit for each slot. So a search
reads a few slices of each block, and emptying a slot rewrites one block and leaves no trace.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import groupby

from windowkeeper.ledger.database import Connection, damaged

SLOTS = 256  # in a block
SLICE = SLOTS // 8  # bytes
SLICES = 126  # in a row, which then fills one page and is always rewritten in place
ROWS = 128  # in a block
BUCKETS = ROWS * SLICES
_ROW = SLICES * SLICE  # bytes


def fill(db: Connection, buckets_by_slot: Mapping[int, Iterable[int]]) -> None:
    """The slots must be empty."""
    for block, slots in _by_block(buckets_by_slot):
        bits = bytearray(_read(db, block))
        for slot in slots:
            byte, bit = divmod(slot % SLOTS, 8)
            mask = 1 << bit
            for bucket in buckets_by_slot[slot]:
                bits[bucket * SLICE + byte] |= mask
        _write(db, block, bytes(bits))


def empty(db: Connection, slots: Iterable[int]) -> None:
    for block, chosen in _by_block(slots):
        others = (1 << SLOTS) - 1 - sum(1 << slot % SLOTS for slot in chosen)
        mask = int.from_bytes(others.to_bytes(SLICE, "little") * BUCKETS)
        _write(db, block, (int.from_bytes(_read(db, block)) & mask).to_bytes(ROWS * _ROW))


def slots_with(db: Connection, buckets: Collection[int]) -> Iterator[int]:
    """The slots that have all of these."""
    (last,) = db.execute("SELECT coalesce(max(id), -1) FROM search_bits").fetchone()
    query = f"SELECT substr(bits, ?, {SLICE}) FROM search_bits WHERE id = ?"
    for block in range(last // ROWS + 1):
        slots = (1 << SLOTS) - 1
        for bucket in buckets:
            row, place = divmod(bucket, SLICES)
            if not (found := db.execute(query, [place * SLICE + 1, block * ROWS + row]).fetchone()):
                raise damaged("the search index")
            if not (slots := slots & int.from_bytes(found[0], "little")):
                break
        yield from (block * SLOTS + n for n in range(slots.bit_length()) if slots >> n & 1)


def _by_block(slots: Iterable[int]) -> Iterator[tuple[int, Iterator[int]]]:
    return groupby(sorted(slots), lambda slot: slot // SLOTS)


def _read(db: Connection, block: int) -> bytes:
    query = f"SELECT bits FROM search_bits WHERE id >= ?1 AND id < ?1 + {ROWS} ORDER BY id"
    bits = b"".join(row for (row,) in db.execute(query, [block * ROWS]))
    if len(bits) not in (0, ROWS * _ROW):
        raise damaged("the search index")
    return bits or bytes(ROWS * _ROW)


def _write(db: Connection, block: int, bits: bytes) -> None:
    db.executemany(
        "INSERT INTO search_bits VALUES (?1, ?2) ON CONFLICT (id) DO UPDATE SET bits = ?2",
        [(block * ROWS + row, bits[row * _ROW : (row + 1) * _ROW]) for row in range(ROWS)],
    )
