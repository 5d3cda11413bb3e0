"""Units: the runs of a text that an excerpt keeps or loses whole. Most are lines."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from windowkeeper.elide.kinds import shape_of, uncoloured
from windowkeeper.elide.kinds.shape import PLAIN

ENORMOUS_LINE = 1000  # characters from which a line may be cut
_ESCAPED_LINE = re.compile(r"(?<=[^\\]\\n)|(?<=\\\\n)(?![a-z])")  # not inside C:\\notes
_FIRST_RECORD = re.compile(r"""\[(\{\\*["']\w+\\*["']:)""")  # in a string, or as Python prints it
# After a sentence or a tag if there is one, else after a word. An id is never cut.
# The first chunk is short, since it is shown with any other.
_CHUNK = re.compile(
    r"\A.{20,80}[\s>。，]|.{1,400}\Z|.{100,400}(?:[.!?;] |[。！？\r]|>(?=<))"  # noqa: RUF001
    r"|.{100,400}[\s,，、|]"  # noqa: RUF001
    r"|.{300}[!#-+\--~]{0,2000}",
    re.DOTALL,
)


Row = tuple[int, int]  # the unit past a record, and how deeply its array is nested


@dataclass(slots=True)
class Units:
    """Columns with one entry for each unit. Joined, the texts are the original."""

    kind: str = "text"
    texts: list[str] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)
    companions: dict[int, Sequence[int]] = field(default_factory=dict)  # what else each needs
    unreadable: dict[int, str] = field(default_factory=dict)  # never shown; with what each is
    rows: dict[int, Row] = field(default_factory=dict)  # by their first unit
    spacious: set[int] = field(default_factory=set)  # JSON whose outer white space may go
    skimmed: range = range(0)  # blocks of many lines, whose words are not looked at

    def add(self, text: str, weight: float = PLAIN, parent: int = -1) -> int:
        self.texts.append(text)
        self.weights.append(weight)
        self.parents.append(parent)
        return len(self.texts) - 1

    def merge_from(self, first: int, text: str) -> None:
        """Replaces the last units of JSON by one, which is worth as much as the best of them."""
        self.weights[first] = max(self.weights[first:])
        for index in range(first, len(self.texts)):
            self.spacious.discard(index)
            self.companions.pop(index, None)
            self.rows.pop(index, None)
        del self.texts[first + 1 :], self.weights[first + 1 :], self.parents[first + 1 :]
        self.texts[first] = text
        self.spacious.add(first)

    def add_lines(self, lines: list[str], readable: list[str], parent: int = -1) -> str:
        """Adds lines, rated by how they read, and returns their kind."""
        shape = shape_of(readable)
        start = len(self.texts)
        if max(map(len, lines)) < ENORMOUS_LINE:
            self.texts += lines
            self.weights += shape.weights
            self.parents += [parent if above < 0 else start + above for above in shape.parents]
            for record in shape.records:
                self.tie(range(start + record.start, start + record.stop))
            return shape.kind
        firsts = []
        for line, weight in zip(lines, shape.weights, strict=True):
            firsts.append(len(self.texts))
            self.add_enormous(line) if len(line) >= ENORMOUS_LINE else self.add(line, weight)
        for first, above in zip(firsts, shape.parents, strict=True):
            self.parents[first] = parent if above < 0 else firsts[above]
        for record in shape.records:
            self.tie([firsts[line] for line in record])
        return shape.kind

    def tie(self, units: Sequence[int]) -> None:
        """Makes these stay or leave together: each needs the first, and the one after it."""
        for unit, following in zip(units, [*units[1:], units[0]], strict=True):
            self.companions[unit] = [*self.companions.get(unit, ()), units[0], following]

    def add_enormous(self, line: str, parent: int = -1) -> str:
        """Adds a line in pieces: the lines or records inside it, or else its sentences."""
        inner = [piece for piece in _ESCAPED_LINE.split(line) if piece]
        inner = inner if len(inner) > 1 else _records(line)
        if len(inner) > 1:
            return self.add_lines(inner, [unescaped(piece) for piece in inner], parent)
        chunks = _CHUNK.findall(line)
        first = len(self.texts)
        shape = shape_of([uncoloured(chunk) for chunk in chunks])
        for index, (chunk, weight) in enumerate(zip(chunks, shape.weights, strict=True)):
            self.add(chunk, weight, first if index else parent)
        return shape.kind


def _records(line: str) -> list[str]:
    """The line split before each record of its first list, if that list is most of it."""
    first = _FIRST_RECORD.search(line)
    pieces = re.split(f"(?={re.escape(first[1])})", line) if first else [line]
    return pieces if max(map(len, pieces)) < len(line) / 2 else [line]


def unescaped(line: str) -> str:
    line = uncoloured(line).removesuffix("\\n").removesuffix("\\r").rstrip("\\")
    return line.replace("\\t", "\t").replace('\\"', '"')
