"""What providers limit in a request besides its tokens."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from operator import add, sub
from typing import NamedTuple

from windowkeeper.formats.media import Media

MEGABYTE = 10**6
ENVELOPE = 200  # bytes for a block's keys and ids
BYTES_PER_TOKEN = 8  # at most, of what is known only by its tokens
# Anthropic refuses an image with an edge of more pixels: among many others, and always.
MANY_IMAGES, LARGE_EDGE, LONGEST_EDGE = 20, 2000, 8000


class Load(NamedTuple):
    """What a request, or a piece of one, has of each thing that is limited."""

    bytes: int = 0
    images: int = 0
    large_images: int = 0
    oversized_images: int = 0

    def plus(self, other: Load) -> Load:
        return Load(*map(add, self, other))

    def minus(self, other: Load) -> Load:
        return Load(*map(sub, self, other))


def total(loads: Iterable[Load]) -> Load:
    return Load(*map(sum, zip(*loads, strict=True)))


def load_of(text: str, media: Sequence[Media], other_tokens: int) -> Load:
    size = ENVELOPE + len(json.dumps(text)) + BYTES_PER_TOKEN * other_tokens
    if not media:
        return Load(size)
    return Load(
        size + sum(item.sent_bytes for item in media),
        sum(item.noun == "image" for item in media),
        sum(item.edge > LARGE_EDGE for item in media),
        sum(item.edge > LONGEST_EDGE for item in media),
    )


class Limits(NamedTuple):
    bytes: int
    images: int
    limits_edges: bool = False

    def exceeded(self, load: Load, share: float = 1) -> list[str]:
        """The fields of the load that are over this share of their limit."""
        is_over = {
            "bytes": load.bytes > share * self.bytes,
            "images": load.images > share * self.images,
        }
        if self.limits_edges:
            is_over["large_images"] = load.large_images > 0 and load.images > share * MANY_IMAGES
            is_over["oversized_images"] = load.oversized_images > 0
        return [name for name in is_over if is_over[name]]


# Where a limit depends on the model or the platform, this is the lower one.
ANTHROPIC = Limits(32 * MEGABYTE, 100, limits_edges=True)
OPENAI = Limits(50 * MEGABYTE, 1500)
GEMINI = Limits(20 * MEGABYTE, 3000)
