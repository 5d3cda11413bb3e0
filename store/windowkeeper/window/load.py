"""What pieces add to a request of the things that providers limit besides tokens."""

from __future__ import annotations

import json

from windowkeeper.formats.limits import Limits, Load, total
from windowkeeper.window.pieces import Edit, Piece

ENVELOPE = 200  # bytes for a block's keys and ids
BYTES_PER_TOKEN = 8  # at most, of what is known only by its tokens


def load_of(piece: Piece, edit: Edit | None, limits: Limits) -> Load:
    part = piece.part
    media = part.fixed_media + (part.media if edit is None or edit.keeps_media else ())
    unseen = part.unseen_tokens - sum(item.tokens for item in part.fixed_media)
    text = len(json.dumps(edit.text if edit else part.text))
    load = Load(ENVELOPE + text + BYTES_PER_TOKEN * unseen)
    return total([load, *map(limits.load_of, media)]) if media else load
