"""The one renderer: the units that stay, verbatim and in order, with a marker in every gap."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from windowkeeper.elide.marker import Span, counted, marker
from windowkeeper.elide.outline import Outline
from windowkeeper.tokens import count_each, count_tokens

SHORT_MARKER = 8  # tokens
LARGE_GAP = 60  # units from which a gap is worth a span of its own


def runs(kept: Sequence[int]) -> Iterator[tuple[bool, int, int]]:
    """For each run of kept or lost units: whether it is kept, its start and its end."""
    start = 0
    for is_kept, run in groupby(kept):
        end = start + len(list(run))
        yield bool(is_kept), start, end
        start = end


def without_small_gaps(outline: Outline, kept: Sequence[int], path: str) -> bytes:
    """Keeps every gap that would save less than its marker costs."""
    full = SHORT_MARKER + count_tokens(f"; all gaps -> {path}:10-99")
    gaps = {(a, b): sum(outline.tokens[a:b]) for is_kept, a, b in runs(kept) if not is_kept}
    # Lines cost less together than apart, blank ones above all.
    doubtful = [(a, b) for (a, b), saved in gaps.items() if saved <= full + b - a]
    together = count_each(["".join(outline.shown[a:b]) for a, b in doubtful])
    gaps.update(zip(doubtful, together, strict=True))
    # One of the short gaps has to pay for the span that covers them all.
    paid = any(saved > full for (a, b), saved in gaps.items() if b - a < LARGE_GAP)
    filled = bytearray(kept)
    for (a, b), saved in gaps.items():
        if saved <= (SHORT_MARKER if paid and b - a < LARGE_GAP else full):
            filled[a:b] = b"\1" * (b - a)
    return bytes(outline.readable(filled))


def render(
    outline: Outline,
    kept: Sequence[int],
    path: str,
    labels: Mapping[int, str] | None = None,
    exact: bool = False,
    bare: Sequence[str] | None = None,
) -> str:
    """`labels` words the gaps that start at those units. `exact` keeps JSON's white space.

    `bare` has each line without its number, which then only the first line of a run keeps.
    """
    kept = outline.readable(kept)
    if all(kept) and bare:
        whole = Span(path, *outline.lines(0, len(outline))[:2])
        body = "".join([outline.texts[0], *bare[1:]]).removesuffix("\n")
        return f"{body}\n{marker('the other line numbers', whole)}"
    if all(kept):
        return outline.text
    texts = outline.texts if exact else outline.shown
    all_runs = list(runs(kept))
    blobs = {(index, index + 1) for index in outline.unreadable}  # each has a span of its own
    gaps = [(a, b) for is_kept, a, b in all_runs if not is_kept and (a, b) not in blobs]
    small = [(a, b) for a, b in gaps if b - a < LARGE_GAP]
    widest = max(small, key=lambda gap: sum(outline.tokens[slice(*gap)]), default=None)
    out: list[str] = []
    for is_kept, start, end in all_runs:
        if is_kept:
            out.append("".join([texts[start], *(bare or texts)[start + 1 : end]]))
            continue
        what = (labels or {}).get(start) or describe(outline, start, end)
        where: Span | None = Span(path, *outline.lines(start, end)[:2])
        if len(small) > 1 and (start, end) == widest:
            what += "; all gaps"
            where = Span(path, *outline.lines(small[0][0], small[-1][1])[:2])
        elif len(small) > 1 and end - start < LARGE_GAP and (start, end) not in blobs:
            where = None
        opening = "\n" if out and not out[-1].endswith("\n") else ""
        out.append(opening + marker(what, where) + "\n" * (end < len(outline)))
    return "".join(out)


def describe(outline: Outline, start: int, end: int, adjective: str = "") -> str:
    first, last, whole_lines = outline.lines(start, end)
    sizes = _row_sizes(outline, start, end)
    rows = len(sizes)
    if sum(sizes) == end - start:
        return counted(rows, f"{adjective}row")
    characters = outline.offsets[end] - outline.offsets[start]
    size, noun = (last - first + 1, "line") if whole_lines else (characters, "character")
    if end == start + 1 and start in outline.unreadable:
        return f"{counted(size, noun)} of {outline.unreadable[start]}"
    return counted(size, adjective + noun) + (f", with {counted(rows, 'row')}" if rows > 1 else "")


def _row_sizes(outline: Outline, start: int, end: int) -> list[int]:
    """The units in each row that lies wholly in the gap. Only the outermost rows count."""
    by_depth: dict[int, list[int]] = {}
    while outline.rows and start < end:
        past, depth = outline.rows.get(start, (end + 1, 0))
        if past <= end:
            by_depth.setdefault(depth, []).append(past - start)
        start = past if past <= end else start + 1
    return by_depth[min(by_depth)] if by_depth else []
