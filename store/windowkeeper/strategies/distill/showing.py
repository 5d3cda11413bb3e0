"""The text of an excerpt that a cut has chosen. It never shows a line that has been replaced."""

from __future__ import annotations

from collections.abc import Sequence

from windowkeeper.elide.blocks import Blocks
from windowkeeper.elide.choose import Excerpt
from windowkeeper.elide.marker import marker
from windowkeeper.elide.render import describe, render, runs, without_small_gaps

MOST_NAMES = 8  # of definitions, in one marker


def text_of(excerpt: Excerpt, path: str, outdated: Sequence[int] | None, has_failed: bool) -> str:
    """`outdated` has the replaced lines, if the file has changed at all."""
    blocks = excerpt.outline if isinstance(excerpt.outline, Blocks) else None
    lines = blocks.by_line if blocks else excerpt.outline
    chosen = without_small_gaps(excerpt.outline, excerpt.kept, path)
    chosen = blocks.lines_of(chosen) if blocks else chosen
    kept = bytearray(chosen)
    for unit in lines.units_in_lines(outdated or ()):
        kept[unit] = 0
    labels, says_changed = {}, False
    for start, end in ((start, end) for is_kept, start, end in runs(kept) if not is_kept):
        if all(chosen[start:end]):
            labels[start], says_changed = f"{describe(lines, start, end)}, since replaced", True
        elif blocks and (names := blocks.defined_in(start, end)):
            listed = ", ".join(names[:MOST_NAMES]) + (" and more" if names[MOST_NAMES:] else "")
            labels[start] = f"{describe(lines, start, end)}, with {listed}"
    if has_failed and not any(kept):  # or the call would seem to have worked
        labels[0] = f"{describe(lines, 0, len(lines))}, of a failure"
    bare = blocks.bare if blocks and blocks.loses_numbers else None
    text = render(lines, kept, path, labels, exact=blocks is not None, bare=bare)
    if outdated is not None and any(kept) and not says_changed:
        return "\n".join([text.removesuffix("\n"), marker("the file has changed since")])
    return text
