"""Eliding one text to a size, where there is no window to manage."""

from __future__ import annotations

import json
from bisect import bisect_right
from collections.abc import Callable
from functools import partial
from itertools import accumulate

from windowkeeper import tuning
from windowkeeper.elide.choose import FULL_MARKER, HOLE, Bundle, Cover, Excerpt
from windowkeeper.elide.kinds.shape import ALARM, DEFINITION, NOTABLE
from windowkeeper.elide.outline import Outline
from windowkeeper.elide.render import render, without_small_gaps
from windowkeeper.elide.repeats import fold_repeats
from windowkeeper.elide.unreadable import unreadable
from windowkeeper.elide.worth import Evidence, favour, put_failures_first
from windowkeeper.tokens import count_tokens


def shorten(
    text: str,
    max_tokens: int,
    path: str,
    focus: str = "",
    is_file: bool = False,
    max_bytes: int | None = None,
) -> str:
    """The text in at most `max_tokens` and `max_bytes`, or one marker if not even that fits.

    What no model can read leaves even if the text fits. Markers point into `path`, which must
    hold `lay_out(text)`. Lines that share words with `focus` are preferred. A file keeps its
    start, exactly, and offers the rest by marker.
    Bytes are those of a JSON string, which is how hosts measure a result.
    """

    def fullness(candidate: str) -> float:
        size = (
            len(json.dumps(candidate, ensure_ascii=False).encode()) / max_bytes if max_bytes else 0
        )
        return max(size, count_tokens(candidate) / max(1, max_tokens))

    text = text.encode(errors="replace").decode()  # a lone surrogate cannot be counted or sent
    has_unreadable = bool(unreadable(text, is_file))
    if not has_unreadable and fullness(text) <= 1:
        return text
    outline = Outline(text).verbatim if is_file else Outline(text)
    readable = render(outline, b"\1" * len(outline), path, exact=True)
    if has_unreadable and fullness(readable) <= 1:
        return readable
    folded = fold_repeats(outline, path, dict[int, str](), is_file)
    if folded and fullness(folded.text) <= 1:
        return folded.text
    choose = partial(_start, outline) if is_file else _best(outline, focus, path)
    room = min(max_tokens, max_bytes or max_tokens) - FULL_MARKER
    while True:
        shortened = render(outline, choose(room), path, exact=is_file)
        if (full := fullness(shortened)) <= 1 or room <= 0:
            return shortened
        room = min(room - 8, int(0.98 * room / full))


def _start(outline: Outline, room: int) -> bytes:
    kept = bisect_right(list(accumulate(outline.tokens)), room)
    kept = min([kept, *outline.companions.get(kept, ())]) or kept  # back to the start of its record
    return b"\1" * kept + bytes(len(outline) - kept)


def _best(outline: Outline, focus: str, path: str) -> Callable[[int], bytes]:
    evidence = Evidence(focus, [outline])
    rated = evidence.excerpt(outline)
    put_failures_first([rated])
    favour([rated], focus)
    notable = [
        index for index, rating in enumerate(outline.weights) if rating in (NOTABLE, DEFINITION)
    ]
    last = max((i for i, text in enumerate(outline.texts) if text.strip()), default=0)
    # What a command said last is before its exit status.
    has_ending = outline.kind == "log" or 0 < outline.exit_status == last
    # Beside a failure only the last line is sure of a place, or the one before an exit status.
    before = 2 * has_ending if max(outline.weights) < ALARM else outline.exit_status == last
    ending = range(max(0, last - before), last + (outline.kind != "json"))
    # With no conversation to say which words will be needed, structure counts for more.
    for landmarks in ([0], *([index] for index in ending), notable):
        for index in landmarks:
            size = max(1, outline.tokens[index] / HOLE) if index in ending else 1
            rated.worth[index] += size * tuning.VITAL_LINE / len(landmarks) ** 0.75
    worth = evidence.word_worth([outline])

    def choose(room: int) -> bytes:
        excerpt = Excerpt(outline, rated.worth, rated.word_scale)
        if room > 0:
            Cover(worth).spend([Bundle([excerpt], is_open=True)], room)
        return without_small_gaps(outline, excerpt.kept, path) if room > 0 else bytes(excerpt.kept)

    return choose
