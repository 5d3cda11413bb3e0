"""A file in blocks that make sense alone: definitions and paragraphs. A scrap of one is no use."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise

from windowkeeper import tuning
from windowkeeper.elide.kinds.code import LINE_NUMBER, without_number
from windowkeeper.elide.kinds.shape import DEFINITION, PLAIN, share
from windowkeeper.elide.marker import FULL_MARKER
from windowkeeper.elide.outline import Outline
from windowkeeper.elide.units import Units
from windowkeeper.elide.words import words
from windowkeeper.tokens import count_each

_DEFINED = re.compile(r"(?:\s*func \([^)]*\))?.*?(\w{3,}) ?(?:[(<\[=:{]|struct|interface|extends)")


class Blocks(Outline):
    """An outline whose units are runs of another's. A divided definition is shown with its
    opening."""

    def __init__(self, lines: Outline, keeps_numbers: bool = False) -> None:
        lines = lines.verbatim
        is_numbered = share(LINE_NUMBER, lines.texts) > 0.7
        self.by_line, self.loses_numbers = lines, is_numbered and not keeps_numbers
        self.bare = [without_number(text) for text in lines.shown] if is_numbered else lines.shown
        sizes = count_each(self.bare) if is_numbered else lines.tokens
        for index in lines.unreadable:
            sizes[index] = FULL_MARKER
        self._sums = [0, *accumulate(sizes)]
        self._indents = [
            len(text) - len(text.lstrip()) if text.strip() else None for text in self.bare
        ]
        self.starts: list[int] = []
        units = Units(lines.kind)
        for start, end, parent in self._divide(0, len(lines), -1):
            self.starts.append(start)
            units.add("".join(lines.texts[start:end]), PLAIN, parent)
        self.starts.append(len(lines))
        super().__init__(lines.text, units)
        self.weights, self.exit_status = [PLAIN] * len(self), -1
        spans = list(pairwise(self.starts))
        sums = [0, *accumulate(lines.tokens)] if keeps_numbers else self._sums
        self.tokens = [sums[end] - sums[start] for start, end in spans]
        self.words = [words("".join(self.bare[start:end])) for start, end in spans]

    @cached_property
    def lines_in(self) -> list[list[str]]:
        """Each block's lines, stripped."""
        return [[line.strip() for line in self.bare[a:b]] for a, b in pairwise(self.starts)]

    def defined_in(self, start: int, end: int) -> list[str]:
        """The names that these lines define."""
        heads = (self.bare[i] for i in range(start, end) if self.by_line.weights[i] == DEFINITION)
        return list(dict.fromkeys(m[1] for head in heads if (m := _DEFINED.match(head, 0, 200))))

    def lines_of(self, kept: Sequence[int]) -> bytes:
        """The lines of these blocks, and those that they are nested in."""
        sizes = (end - start for start, end in pairwise(self.starts))
        lines = b"".join(bytes([is_kept]) * n for is_kept, n in zip(kept, sizes, strict=True))
        return bytes(self.by_line.needed_by(lines))

    def _divide(self, start: int, end: int, parent: int) -> Iterator[tuple[int, int, int]]:
        """Runs of lines, each with the block that opens its definition."""
        for first, past in pairwise([start, *self._breaks(start, end), end]):
            if (
                self._size(first, past) <= tuning.LARGEST_BLOCK
                or past - first < 2
                or (first, past) == (start, end)
            ):
                yield first, past, parent
                continue
            weights = self.by_line.weights
            head = next(
                (i for i in range(first, min(past - 1, first + 30)) if weights[i] == DEFINITION),
                None,
            )
            if head is None or self._indents[head] != self._least_indent(first, past):
                yield from self._divide(first, past, parent)
            else:
                yield first, head + 1, parent
                yield from self._divide(head + 1, past, len(self.starts) - 1)

    def _breaks(self, start: int, end: int) -> list[int]:
        """The least indented lines that follow a blank one, or else any far enough apart."""
        indents = self._indents
        worded = [i for i in range(start + 1, end) if indents[i] is not None]
        opening = [i for i in worded if indents[i - 1] is None]
        for places, least in (
            (opening, tuning.SMALLEST_BLOCK),
            (worded, tuning.LARGEST_BLOCK // 2),
        ):
            for depth in sorted({indents[i] or 0 for i in places}):
                if breaks := self._spaced(
                    [i for i in places if (indents[i] or 0) <= depth], start, end, least
                ):
                    return breaks
        return []

    def _spaced(self, places: list[int], start: int, end: int, least: int) -> list[int]:
        breaks = [start]
        for place in places:
            if (
                self._size(breaks[-1], place) >= least
                and self._size(place, end) >= tuning.SMALLEST_BLOCK // 2
            ):
                breaks.append(place)
        return breaks[1:]

    def _least_indent(self, start: int, end: int) -> int:
        return min((indent for indent in self._indents[start:end] if indent is not None), default=0)

    def _size(self, start: int, end: int) -> int:
        return self._sums[end] - self._sums[start]
