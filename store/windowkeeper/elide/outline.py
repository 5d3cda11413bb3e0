"""A text analysed once: its units, what each costs and is worth, and its lines in the file."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, chain, compress

from windowkeeper.elide import layout
from windowkeeper.elide.kinds import uncoloured
from windowkeeper.elide.kinds.shape import NOTABLE, PLAIN
from windowkeeper.elide.marker import FULL_MARKER
from windowkeeper.elide.split import split
from windowkeeper.elide.units import Units
from windowkeeper.elide.unreadable import QUOTABLE, unreadable
from windowkeeper.elide.words import words
from windowkeeper.tokens import count_each

_EXIT_STATUS = re.compile(
    r"(?i)\W*(?:process |command )?(?:exit(?:ed)?|return|finished|failed)[ _]?"
    r"(?:with )?(?:exit )?(?:code|status)"
)
_SPACE_OUTSIDE_STRINGS = re.compile(rf"({layout.STRING})|\s*\n\s*|^\s+")


class Outline:
    def __init__(self, text: str, units: Units | None = None) -> None:
        self.text = text
        units = units or _divided(text)
        self.kind, self.texts, self.rows = units.kind, units.texts, units.rows
        self.weights, self.parents = list(units.weights), units.parents
        self.companions, self.unreadable = units.companions, units.unreadable
        self._units, self._spacious, self._skimmed = units, units.spacious, units.skimmed
        edges = [*range(min(4, len(self))), *range(max(0, len(self) - 3), len(self))]
        for index in edges[:1] + edges[-1:]:  # they say what a text is, and how it ended
            if self.weights[index] == PLAIN and not units.spacious:
                self.weights[index] = NOTABLE
        self.exit_status = next((i for i in edges if _EXIT_STATUS.match(self.texts[i])), -1)

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def shown(self) -> list[str]:
        """Each unit as an excerpt shows it: JSON loses its indentation."""
        shown = list(self.texts)
        for index in self._spacious:
            if "\n" in (text := shown[index]):
                ends_record = text.endswith(("}\n", "},\n"))
                shown[index] = _SPACE_OUTSIDE_STRINGS.sub(r"\1", text) + "\n" * ends_record
        for index in self.unreadable:
            shown[index] = ""
        return shown

    @cached_property
    def verbatim(self) -> Outline:
        """The same with its white space and its short blobs, which an edit to a file must quote."""
        units = self._units
        if any(len(self.texts[index]) < QUOTABLE for index in self.unreadable):
            units = split(self.text, unreadable(self.text, is_file=True))
        elif not self._spacious:
            return self
        return Outline(self.text, replace(units, spacious=set()))

    @cached_property
    def tokens(self) -> list[int]:
        tokens = count_each(self.shown)
        for index in self.unreadable:
            tokens[index] = FULL_MARKER
        return tokens

    def readable(self, kept: Sequence[int]) -> bytearray:
        """A choice of units, less those that no model can read."""
        chosen = bytearray(kept)
        for index in self.unreadable:
            chosen[index] = 0
        return chosen

    def needed_by(self, kept: Sequence[int]) -> bytearray:
        """A choice of units, with all that they make no sense without."""
        chosen, needed = bytearray(kept), list(compress(range(len(self)), kept))
        for unit in needed:
            for other in (self.parents[unit], *self.companions.get(unit, ())):
                if other >= 0 and not chosen[other]:
                    chosen[other] = 1
                    needed.append(other)
        return self.readable(chosen)

    @cached_property
    def words(self) -> list[tuple[str, ...]]:
        texts = map(uncoloured, self.texts) if "\x1b" in self.text else self.texts
        unread = {*self._skimmed, *self.unreadable}
        return [() if i in unread else words(text) for i, text in enumerate(texts)]

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        return frozenset(chain.from_iterable(self.words))

    def units_with(self, needles: Iterable[str], most: int) -> dict[str, list[int]]:
        """For each lower-case needle, the units of its first `most` occurrences, in any case."""
        # Lowering must not move any offset, as it would for a dotted capital I.
        text = self.text.replace("\u0130", "I").lower()
        found: dict[str, list[int]] = {}
        for needle in needles:
            at = text.find(needle)
            while at >= 0 and len(found.setdefault(needle, [])) < most:
                unit = bisect_right(self.offsets, at) - 1
                found[needle].append(unit)
                at = text.find(needle, self.offsets[unit + 1])
        return found

    @cached_property
    def offsets(self) -> list[int]:
        """Where each unit starts in the text, and then where the text ends."""
        return [0, *accumulate(map(len, self.texts))]

    @cached_property
    def _line_starts(self) -> list[int]:
        natural = accumulate(map(len, layout.split_lines(self.text)))
        return sorted([0, *natural, *layout.breaks(self.text)])

    def units_in_lines(self, numbers: Iterable[int]) -> Iterator[int]:
        """The units that have any of these lines of the text, counted from 0."""
        numbers = list(numbers)
        starts = [0, *accumulate(map(len, layout.split_lines(self.text)))] if numbers else []
        for number in numbers:
            first = bisect_right(self.offsets, starts[number]) - 1
            yield from range(first, bisect_right(self.offsets, starts[number + 1] - 1))

    def lines(self, start: int, end: int) -> tuple[int, int, bool]:
        """The first and last line in the file of these units, and whether they fill both."""
        starts, begin, finish = self._line_starts, self.offsets[start], self.offsets[end]
        first, last = bisect_right(starts, begin), bisect_right(starts, finish - 1)
        return first, last, starts[first - 1] == begin and starts[last] == finish


def _divided(text: str) -> Units:
    """Code and diffs are quoted as files are, whatever call printed them."""
    units = split(text, unreadable(text))
    if units.unreadable and units.kind in ("code", "diff"):
        return split(text, unreadable(text, is_file=True))
    return units
