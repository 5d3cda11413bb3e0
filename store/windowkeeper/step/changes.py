"""How a history differs from the stored one, as few changes. Messages are compared by digest."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

# Whether the new message at one index can take the place of the stored one at another.
SameShape = Callable[[int, int], bool]


@dataclass(frozen=True)
class Changes:
    """Indexes into the stored history, and into the new messages."""

    kept_until: int  # the stored messages from here on are superseded
    new_from: int  # the new messages from here on are appended
    removed: list[int] = field(default_factory=list)
    replaced: dict[int, int] = field(default_factory=dict)


def changes(old: Sequence[bytes], start: int, new: Sequence[bytes], fits: SameShape) -> Changes:
    """What makes `old`, from `start` on, into `new`.

    Messages can be removed or replaced in place. Any other difference, such as an insertion,
    supersedes all that follows it.
    """
    if old[start:] == new[: len(old) - start]:
        return Changes(len(old), len(old) - start)
    places = defaultdict(list)
    for index, digest in enumerate(old):
        places[digest].append(index)
    removed: list[int] = []
    replaced: dict[int, int] = {}
    i, j = settled = start, 0
    while i < len(old) and j < len(new):
        if old[i] == new[j]:
            i, j = settled = i + 1, j + 1
            continue
        copies = places[new[j]]
        later = copies[bisect_left(copies, i) :]
        goes_on_alike = i + 1 < len(old) and old[i + 1 : i + 2] == new[j + 1 : j + 2]
        if (goes_on_alike or not later) and fits(i, j):
            replaced[i] = j
            i, j = i + 1, j + 1
        elif later:
            removed += range(i, later[0])
            i = later[0]
        else:
            break
    # What was changed behind the last match saves nothing: it is part of the rewind.
    until = settled[0]
    replaced = {index: other for index, other in replaced.items() if index < until}
    return Changes(*settled, [index for index in removed if index < until], replaced)
