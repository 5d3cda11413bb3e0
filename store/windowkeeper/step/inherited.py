"""Recognising our excerpts where a host shows them as new: in a fork, or after a failed step."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from windowkeeper.elide.marker import markers_in, parse_span
from windowkeeper.errors import NotFoundError
from windowkeeper.formats.base import Block, Format, content_blocks
from windowkeeper.ledger import messages
from windowkeeper.ledger.originals import Originals
from windowkeeper.ledger.store import Store
from windowkeeper.strategies.arrival import text_edit
from windowkeeper.tokens import count_tokens
from windowkeeper.window.pieces import Edit, Piece

_FILE = re.compile(r"(.*[/\\](\d{1,12}))(?:\.txt|-\d+\.\w+)")  # a result's text, or its picture


class Inherited(NamedTuple):
    original: Piece
    text: str
    has_media: bool
    stem: str  # how the paths of the original's files start

    def edit_of(self, copy: Piece, folder: str) -> Edit:
        """The same excerpt, pointing at the files of a copy of the original."""
        stem = f"{folder}{copy.stored_as}"
        text = re.sub(rf"{re.escape(self.stem)}(?=[.-])", lambda _: stem, self.text)
        return text_edit(copy, text) if self.has_media else Edit(text, count_tokens(text))


def excerpts_among(store: Store, format: Format, results: Sequence[Block]) -> dict[str, Inherited]:
    """By call id. A tool can print any marker, so only one that leads to its own call counts."""
    found = {}
    for result in results:
        blocks = content_blocks(result) if result.get("content") else []
        text = "\n".join(block["text"] for block in blocks if block["type"] == "text")
        has_media = any(block["type"] != "text" for block in blocks)
        paths = dict.fromkeys(parse_span(marker).path for marker in markers_in(text))
        for file in filter(None, map(_FILE.fullmatch, paths)):
            original = _result_at(store, format, file[0], int(file[2]))
            if original and original.part.call_id == result["tool_use_id"]:
                found[result["tool_use_id"]] = Inherited(original, text, has_media, file[1])
                break
    return found


def _result_at(store: Store, format: Format, path: str, number: int) -> Piece | None:
    with suppress(NotFoundError), store.reading() as db:
        row = Originals.at(db, store.home, path)[0].row
        if row.format == format.name:
            (piece,) = messages.load_pieces(db, row, [number])
            return piece if piece.part.kind == "result" else None
    return None
