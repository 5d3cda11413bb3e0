"""Eliding one text to a size, where there is no window to manage."""

from __future__ import annotations

from bisect import bisect_right
from itertools import accumulate

from windowkeeper.elide.choose import FULL_MARKER, Bundle, Cover, Excerpt, fill_small_gaps
from windowkeeper.elide.outline import Outline
from windowkeeper.elide.render import render
from windowkeeper.elide.repeats import fold_repeats
from windowkeeper.elide.worth import Interest, excerpt_of, word_worth
from windowkeeper.tokens import count_tokens


def shorten(text: str, max_tokens: int, path: str, focus: str = "", is_file: bool = False) -> str:
    """The text in at most `max_tokens`, or one marker if not even that fits.

    Markers point into `path`, which must hold `lay_out(text)`. Lines that share words with
    `focus` are preferred. A file keeps its start, exactly, and offers the rest by marker.
    """
    if count_tokens(text) <= max_tokens:
        return text
    outline, interest = Outline(text), Interest.of(focus)
    folded = fold_repeats(outline, path, dict[int, str](), is_file)
    if folded and count_tokens(folded.text) <= max_tokens:
        return folded.text
    room = max_tokens - FULL_MARKER
    rated, worth = excerpt_of(outline, interest), word_worth([outline], interest)
    while True:
        excerpt = Excerpt(outline, rated.worth, rated.word_scale)
        if is_file:
            start = bisect_right(list(accumulate(outline.tokens)), room)
            excerpt.kept[:start] = b"\1" * start
        elif room > 0:
            Cover(worth).spend([Bundle([excerpt], is_open=True)], room)
            fill_small_gaps(excerpt)
        shortened = render(outline, excerpt.kept, path, exact=is_file)
        tokens = count_tokens(shortened)
        if tokens <= max_tokens or room <= 0:
            return shortened
        room = min(room - 8, room * max_tokens * 49 // (tokens * 50))
