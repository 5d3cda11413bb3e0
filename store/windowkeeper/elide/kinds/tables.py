"""CSV, Markdown and column-aligned tables: the header, and the rows that differ."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from windowkeeper.elide.kinds.failures import Findings
from windowkeeper.elide.kinds.oddness import odd_rows
from windowkeeper.elide.kinds.shape import NOTABLE, PLAIN, SAMPLE, VITAL, Shape, parents_by_indent
from windowkeeper.elide.kinds.signs import Signs

SEPARATORS = [re.compile(p) for p in (r"\|", r"(?<=\S)\t", r",(?! )", ";", r"(?<=\S) {2,}")]
PREAMBLE = 8  # lines that a tool may write before a header

_COLUMN = re.compile(r'"?[^\W\d][\w .()%/#-]{0,60}"?')
_QUOTED = re.compile(r'(?:^|(?<=[,;\t]))"(?:[^"]++|"")*+"(?=[,;\t]|$)', re.MULTILINE)


def csv_shape(lines: Sequence[str]) -> Shape | None:
    """A header with rows of its width is data, whatever its cells say."""
    header = next((i for i, line in enumerate(lines[:PREAMBLE]) if _is_header(line)), None)
    if header is None or len(lines) < 4:
        return None
    delimiter = max(",;\t", key=lines[header].count)
    records, rows = _records(lines, delimiter)
    width = lines[header].count(delimiter) + 1
    if sum(len(row) == width for row in rows) < 0.8 * (len(rows) - header):
        return None
    return _table(lines, records, rows, width)


def shape(lines: Sequence[str]) -> Shape | None:
    if len(lines) < 4:
        return None
    for separator in SEPARATORS:
        widths = Counter(len(separator.findall(line)) for line in lines[:SAMPLE])
        width, count = widths.most_common(1)[0]
        if width >= 2 and count >= 0.6 * widths.total():
            records = _records(lines, ",")[0]
            rows = [separator.split(" ".join(lines[r.start : r.stop])) for r in records]
            table = _table(lines, records, rows, width)
            # It may be a program's output in columns, with a failure between the rows.
            found = Findings(lines, lines, names_tests=False).weights
            table.weights = list(map(max, found, table.weights))
            for index, parent in enumerate(parents_by_indent(lines)):
                is_aligned_right = lines[index].lstrip()[:1].isdigit()
                if parent >= 0 and not is_aligned_right and not table.records:
                    table.parents[index] = parent
            return table
    return None


def _is_header(line: str) -> bool:
    cells = re.split(r"[,;\t](?! )", line[:2000].lstrip("\ufeff"))
    named = cells[not cells[0] :]  # an index may have no name
    return len(named) > 1 and all(map(_COLUMN.fullmatch, named))


def _records(lines: Sequence[str], delimiter: str) -> tuple[list[range], list[list[str]]]:
    """The lines of each record, and its cells. A quoted cell may hold line breaks."""

    def masked(cell: re.Match[str]) -> str:
        return cell[0].replace("\n", "\0").replace(delimiter, " ")

    records, start = [], 0
    rows = _QUOTED.sub(masked, "\n".join(lines).replace("\0", " ")).split("\n")
    for row in rows:
        records.append(range(start, start := start + 1 + row.count("\0")))
    return records, [row.split(delimiter) for row in rows]


def _table(lines: Sequence[str], records: list[range], rows: list[list[str]], width: int) -> Shape:
    header, *body = [index for index, row in enumerate(rows) if len(row) >= width] or [0]
    odd = odd_rows([list(enumerate(map(str.strip, rows[index]))) for index in body])
    weights, parents = [PLAIN] * len(lines), [-1] * len(lines)
    for index, rating in Signs(lines).troubles().items():
        weights[index] = rating
    weights[records[header].start] = NOTABLE
    for row, index in enumerate(body):
        first = records[index].start
        parents[first] = records[header].start
        weights[first] = max(weights[first], VITAL if row in odd else PLAIN if row else NOTABLE)
    return Shape("table", weights, parents, [record for record in records if len(record) > 1])
