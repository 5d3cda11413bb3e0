"""What providers limit in a request besides its tokens."""

from __future__ import annotations

from collections.abc import Iterable
from operator import add, sub
from sys import maxsize
from typing import NamedTuple

from windowkeeper.formats.media import Media

MEGABYTE = 10**6


class Load(NamedTuple):
    """What a request, or a piece of one, has of each thing that is limited."""

    bytes: int = 0
    images: int = 0
    large_images: int = 0  # refused among many others
    oversized_images: int = 0  # always refused

    def plus(self, other: Load) -> Load:
        return Load(*map(add, self, other))

    def minus(self, other: Load) -> Load:
        return Load(*map(sub, self, other))


def total(loads: Iterable[Load]) -> Load:
    return Load(*map(sum, zip(*loads, strict=True)))


class Limits(NamedTuple):
    bytes: int
    images: int
    many_images: int = maxsize  # beyond this many, none may be large
    large_edge: int = maxsize  # pixels
    longest_edge: int = maxsize

    def load_of(self, item: Media) -> Load:
        is_large, is_oversized = item.edge > self.large_edge, item.edge > self.longest_edge
        return Load(item.sent_bytes, item.noun == "image", is_large, is_oversized)

    def exceeded(self, load: Load, share: float = 1) -> list[str]:
        """The fields of the load that are over this share of their limit."""
        is_over = {
            "bytes": load.bytes > share * self.bytes,
            "images": load.images > share * self.images,
            "large_images": load.large_images > 0 and load.images > share * self.many_images,
            "oversized_images": load.oversized_images > 0,
        }
        return [name for name in is_over if is_over[name]]


# Where a limit depends on the model or the platform, this is the lower one.
ANTHROPIC = Limits(32 * MEGABYTE, 100, many_images=20, large_edge=2000, longest_edge=8000)
OPENAI = Limits(50 * MEGABYTE, 1500)
GEMINI = Limits(20 * MEGABYTE, 3000)
