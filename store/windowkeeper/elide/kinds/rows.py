"""Which rows of a table, or records of an array, stand out from the rest."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

FEWEST_ROWS = 6


def odd_rows(rows: Sequence[Iterable[tuple[object, str]]]) -> set[int]:
    """Rows, given as (column, value) cells, with a rare column or a rare value in a dull one."""
    if len(rows) < FEWEST_ROWS:
        return set()
    cells = Counter(cell for row in rows for cell in row)
    values = Counter(column for column, _ in cells)
    filled: Counter[object] = Counter()
    for (column, _), count in cells.items():
        filled[column] += count
    rare = max(1, len(rows) // 10)
    odd = {
        (column, value)
        for (column, value), count in cells.items()
        if filled[column] <= rare or (count <= rare and values[column] <= max(2, min(8, rare)))
    }
    return {index for index, row in enumerate(rows) if not odd.isdisjoint(row)}
