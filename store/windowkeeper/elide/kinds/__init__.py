"""The kinds of output, recognised by content. The first that knows the lines rates them."""

from __future__ import annotations

import re
from collections.abc import Sequence

from windowkeeper.elide.kinds import code, diffs, listings, logs, markup, pages, plain, tables
from windowkeeper.elide.kinds.shape import WHOLE_RECORD, Shape
from windowkeeper.elide.kinds.signs import trouble_rating

# A report of a failure quotes code and names files, so it is looked for before those.
KINDS = (
    diffs.shape,
    tables.csv_shape,
    markup.shape,
    pages.shape,
    logs.report_shape,
    listings.shape,
    code.shape,
    logs.shape,
    tables.shape,
)
_COLOUR = re.compile(r"(?:\x1b|\\u001b)\[[0-9;?]*[A-Za-z]")


def uncoloured(text: str) -> str:
    return _COLOUR.sub("", text) if "\x1b" in text or "\\u001b" in text else text


def shape_of(lines: Sequence[str]) -> Shape:
    """Rates lines that have no line ends and no colour."""
    if len(lines) < 4 and sum(map(len, lines)) < WHOLE_RECORD // 2:  # as most results are
        return Shape("text", list(map(trouble_rating, lines)), [-1] * len(lines))
    if bare := code.unnumbered(lines):
        rated = tables.csv_shape(lines) or code.shape(bare) or logs.saved_shape(bare)
        return rated or code.file_shape(bare)
    return next((s for kind in KINDS if (s := kind(lines))), None) or plain.shape(lines)
