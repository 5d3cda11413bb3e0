"""CSV, Markdown and column-aligned tables: the header, and the rows that differ."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from windowkeeper.elide.kinds.rows import odd_rows
from windowkeeper.elide.kinds.shape import NOTABLE, PLAIN, SAMPLE, VITAL, Shape, trouble_rating

SEPARATORS = [re.compile(p) for p in (r"\|", r"(?<=\S)\t", r",(?! )", ";", r"(?<=\S) {2,}")]


def shape(lines: Sequence[str]) -> Shape | None:
    if len(lines) < 4:
        return None
    for separator in SEPARATORS:
        widths = Counter(len(separator.findall(line)) for line in lines[:SAMPLE])
        width, count = widths.most_common(1)[0]
        if width >= 2 and count >= 0.6 * widths.total():
            return _table(lines, separator, width)
    return None


def _table(lines: Sequence[str], separator: re.Pattern[str], width: int) -> Shape:
    cells = [separator.split(line) for line in lines]
    header, *body = (index for index, row in enumerate(cells) if len(row) >= width)
    odd = odd_rows([list(enumerate(map(str.strip, cells[index]))) for index in body])
    weights = list(map(trouble_rating, lines))
    parents = [-1] * len(lines)
    weights[header] = NOTABLE
    for row, index in enumerate(body):
        parents[index] = header
        weights[index] = max(weights[index], VITAL if row in odd else PLAIN if row else NOTABLE)
    return Shape("table", weights, parents)
