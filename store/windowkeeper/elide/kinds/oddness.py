"""Which rows, records or lines are unlike the rest. That needs no word of any language."""

from __future__ import annotations

import re
import string
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import zip_longest

FEWEST_ROWS = 6
FEWEST_LINES = 20  # that can set a routine
FIRST_WORDS, LAST_WORDS = 10, 3  # of a line, that are compared with those above and below

_IN_NAMES = (string.ascii_letters + string.digits + " \t/\\._-").encode()
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")  # Thai, Lao, Japanese, Chinese
_LETTERS = re.compile(r"\w+")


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


def forms_of(lines: Sequence[str]) -> list[str]:
    """Each line's punctuation. Lines that one statement printed have the same."""
    text = "\n".join([line[:300] for line in lines])
    signs = text.encode(errors="replace").translate(None, _IN_NAMES).decode()
    return (signs if signs.isascii() else _LETTERS.sub("", signs)).split("\n")


def odd_lines(lines: Sequence[str], forms: Sequence[str], exempt: Iterable[int] = ()) -> set[int]:
    """Lines of a rare form, or with a rare word where others of their form have a usual one.

    There are none unless most lines are routine. Those that are `exempt` count as routine.
    """
    routine = set(exempt)
    families: defaultdict[str, list[int]] = defaultdict(list)
    for index, line in enumerate(lines):
        if index not in routine and line.strip():
            families[forms[index]].append(index)
    total = len(routine) + sum(map(len, families.values()))
    rare = max(3, total // 40)
    odd = {index for family in families.values() if len(family) <= rare for index in family}
    if total < FEWEST_LINES or len(odd) > 0.4 * total:
        return set()
    for family in families.values():
        if len(family) >= FEWEST_LINES and len(family) > rare:
            odd.update(family[row] for row in _with_rare_words([lines[i] for i in family]))
    return odd


def _with_rare_words(lines: Sequence[str]) -> set[int]:
    rows = [line[:300].split() for line in lines]
    rare, found = max(1, len(rows) // 40), set[int]()
    for column in (
        *zip_longest(*[row[:FIRST_WORDS] for row in rows]),
        *zip_longest(*[row[: -LAST_WORDS - 1 : -1] for row in rows]),
    ):
        if len(set(column)) > len(rows) / 4:
            continue
        counts = Counter(column)
        strange = {word for word, count in counts.items() if count <= rare}
        if strange and sum(counts[word] for word in strange) <= 2 * rare:
            found.update(row for row, word in enumerate(column) if word in strange)
    return found | _with_rare_letters(lines, rare)


def _with_rare_letters(lines: Sequence[str], rare: int) -> set[int]:
    """Some scripts have no spaces between words, but so many letters that those tell as much."""
    if all(map(str.isascii, lines)):
        return set()
    counts = Counter(_UNSPACED.findall("".join(lines)))
    strange = {letter for letter, count in counts.items() if count <= rare}
    found = {row for row, line in enumerate(lines) if len(strange.intersection(line)) > 1}
    return found if len(found) <= 2 * rare else set()
