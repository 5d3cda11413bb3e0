"""Plain repetition, which a new result can lose without the model missing anything."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from windowkeeper.elide.outline import Outline
from windowkeeper.elide.render import describe, render, runs
from windowkeeper.tokens import count_tokens
from windowkeeper.tuning import SHORTEST_REPEAT

Key = TypeVar("Key", bound=Hashable)

LARGEST_SEARCH = 100_000  # characters; the search for shared stretches is quadratic at worst
_TIMESTAMP = re.compile(
    r"(?<![\w:.-])(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
    r"(?![\w-]|:\w)"
)


@dataclass(frozen=True)
class Folded(Generic[Key]):
    text: str
    sources: frozenset[Key]  # the earlier results that must stay in view


def fold_repeats(
    outline: Outline, path: str, shown: Mapping[Key, str], is_file: bool = False
) -> Folded[Key] | None:
    """The text less what is unreadable, its repeated lines, and stretches that `shown` has in full.

    A file gets no holes for repetition, unless all of it is shown already.
    """
    if not outline.text:  # as in a result that is only a picture
        return None
    outline = outline.verbatim if is_file else outline
    same = next((key for key, text in shown.items() if text == outline.text), None)
    if same is not None and count_tokens(outline.text) >= SHORTEST_REPEAT:
        label = f"{describe(outline, 0, len(outline))}, as in an earlier result"
        return Folded(render(outline, bytes(len(outline)), path, {0: label}), frozenset([same]))
    kept = outline.readable(b"\1" * len(outline))
    stretches: list[tuple[int, int, Key | None]] = []
    if not is_file and outline.kind not in ("code", "diff"):
        for start, end in _repeated_runs(outline):
            kept[start:end] = bytes(end - start)
        stretches = list(_shared_stretches(outline, shown, bytes(kept)))
        for start, end, _ in stretches:
            kept[start:end] = bytes(end - start)
    if all(kept) or all(kept := _whole_records(outline, kept)):
        return None
    labels, sources = {}, set[Key]()
    for start, end in ((start, end) for is_kept, start, end in runs(kept) if not is_kept):
        keys = [key for first, past, key in stretches if first <= start and end <= past]
        if keys:
            sources.update(key for key in keys if key is not None)
            where = "as above" if keys[0] is None else "as in an earlier result"
            labels[start] = f"{describe(outline, start, end)}, {where}"
        elif outline.unreadable.keys().isdisjoint(range(start, end)):
            labels[start] = describe(outline, start, end, "duplicate ")
    return Folded(render(outline, kept, path, labels, exact=True), frozenset(sources))


def _whole_records(outline: Outline, kept: bytearray) -> bytearray:
    """Brings back the parents and the records of what stays, and gaps that are then too small."""
    kept = outline.needed_by(kept)
    for is_kept, start, end in list(runs(kept)):
        if not is_kept and not _worth(outline, start, end):
            kept[start:end] = b"\1" * (end - start)
    return outline.needed_by(kept)


def _repeated_runs(outline: Outline) -> list[tuple[int, int]]:
    """Runs of whole lines that the text has already had. A line's second time is data."""
    lines = [_TIMESTAMP.sub("T", text, count=1) if ":" in text else text for text in outline.texts]
    if len(set(lines)) == len(lines):
        return []
    fresh = bytearray([1]) * len(lines)
    seen: set[tuple[str, str]] = set()
    for index, line in enumerate(lines):
        # A field or an indented line means something else under another parent.
        parent = outline.parents[index]
        placed = (lines[parent] if parent >= 0 else "", line)
        stands_alone = parent < 0 or outline.kind == "log"
        repeats = placed in seen if stands_alone else line == lines[index - 1]
        is_inner = 0 < index < len(lines) - 1  # the ending stays, with its time
        fresh[index] = not (repeats and is_inner and line.endswith(("\n", "\\n")))
        seen.add(placed)
    found = [(start, end) for is_fresh, start, end in runs(fresh) if not is_fresh]
    return [(start, end) for start, end in found if _worth(outline, start, end)]


def _shared_stretches(
    outline: Outline, shown: Mapping[Key, str], kept: bytes
) -> Iterator[tuple[int, int, Key | None]]:
    """Runs of units that stand, character for character, in an earlier text or above (None)."""
    if len(outline.text) > LARGEST_SEARCH:
        return
    sources = {key: f"\n{text}\n" for key, text in _likely_sources(outline, shown).items()}
    copies = Counter(outline.texts)
    above = "\n" + outline.texts[0]  # what is kept so far; the first line says what the result is
    start = 1
    while start < len(outline):
        if not (kept[start - 1] and kept[start]):
            above += outline.texts[start] if kept[start] else "\0\n"
            start += 1
            continue
        earlier: list[tuple[Key | None, str]] = list(sources.items())
        earlier += [(None, above)] * (copies[outline.texts[start]] > 1)
        end, source = start, None
        for key, text in earlier:
            if (reach := _reach(outline, start, text)) > end:
                end, source = reach, key
        while start < end < len(outline) and not (kept[end - 1] and kept[end]):
            end -= 1  # it may take in a run of duplicates, but not touch one
        if _worth(outline, start, end):
            yield start, end, source
            above, start = above + "\0\n", end  # the next unit stays: no two markers side by side
        above += "".join(outline.texts[start : start + 1])
        start += 1


def _reach(outline: Outline, start: int, earlier: str) -> int:
    """The end of the longest run from `start` that the earlier text has: gallop, then close in.

    A run is sought with the character before it and a line end, so that `3 left` is not `13 left`.
    """
    offsets, reach, step = outline.offsets, start, 1
    while step:
        probe = min(reach + step, len(outline))
        run = outline.text[offsets[start] - 1 : offsets[probe]]
        is_unended = probe == len(outline) and not run.endswith("\n")
        found = probe > reach and run + "\n" * is_unended in earlier
        reach, step = (probe, step * 2) if found else (reach, step // 2)
    return reach


def _likely_sources(outline: Outline, shown: Mapping[Key, str]) -> dict[Key, str]:
    """The few earlier texts that share most of some sampled runs, where searching is cheap."""
    starts = range(0, len(outline) - 2, len(outline) // 24 + 1)
    samples = [s for start in starts if len(s := "".join(outline.texts[start : start + 3])) > 30]
    shared = {
        key: hits
        for key, text in shown.items()
        if len(text) <= LARGEST_SEARCH and (hits := sum(sample in text for sample in samples))
    }
    return {key: shown[key] for key in sorted(shared, key=lambda key: -shared[key])[:3]}


def _worth(outline: Outline, start: int, end: int) -> bool:
    stretch = outline.text[outline.offsets[start] : outline.offsets[end]]
    return len(stretch) >= SHORTEST_REPEAT and count_tokens(stretch) >= SHORTEST_REPEAT
