"""The kinds of output, recognised by content. The first that knows the lines rates them."""

from __future__ import annotations

import re
from collections.abc import Sequence

from windowkeeper.elide.kinds import code, diffs, listings, logs, pages, plain, tables
from windowkeeper.elide.kinds.shape import Shape

KINDS = (diffs, pages, listings, code, logs, tables)
_COLOUR = re.compile(r"(?:\x1b|\\u001b)\[[0-9;?]*[A-Za-z]")


def uncoloured(text: str) -> str:
    return _COLOUR.sub("", text)


def shape_of(lines: Sequence[str]) -> Shape:
    """Rates lines that have no line ends and no colour."""
    return next((s for kind in KINDS if (s := kind.shape(lines))), None) or plain.shape(lines)
