"""The kinds of output, recognised by content. The first that knows the lines rates them."""

from __future__ import annotations

import re
from collections.abc import Sequence

from windowkeeper.elide.kinds import code, diffs, listings, logs, markup, pages, plain, tables
from windowkeeper.elide.kinds.shape import Shape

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
    return _COLOUR.sub("", text)


def shape_of(lines: Sequence[str]) -> Shape:
    """Rates lines that have no line ends and no colour."""
    return next((s for kind in KINDS if (s := kind(lines))), None) or plain.shape(lines)
