"""What each model call used that it can only have known from a tool result."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

from windowkeeper.accounts.replay.views import View, readable, strings_in

# The measure has its own idea of a distinctive word, so that tuning `distill` cannot move it.
WORD = re.compile(r"[\w./@:#-]{4,}")
DISTINCTIVE = re.compile(r"\d|_|\w[./@]\w|[a-z][A-Z]")
PIECE = re.compile(r"[^\W_]+")
QUOTED_LINE = 24  # characters from which a line repeated in a call counts as a quotation


def needs(views: Sequence[View]) -> list[set[str]]:
    """For each message, the words and lines that the model first saw in a result."""
    earlier: list[tuple[str, bool]] = []  # each part's text, and whether it is a result
    holders: dict[str, list[int]] = defaultdict(list)  # which of those have each piece
    from_result: dict[str, bool] = {}
    found = []
    for view in views:
        things = _used(view) if view.by_model else set()
        for thing in things - from_result.keys():
            lists = (holders.get(piece, []) for piece in PIECE.findall(thing))
            places: Sequence[int] = min(lists, key=len, default=range(len(earlier)))
            sightings = (earlier[i][1] for i in places if shows(earlier[i][0], thing))
            from_result[thing] = next(sightings, False)
        found.append({thing for thing in things if from_result[thing]})
        for part in view.parts:
            earlier.append((readable(part), part.kind == "result" and not part.hosted))
            for piece in set(PIECE.findall(earlier[-1][0])):
                holders[piece].append(len(earlier) - 1)
    return found


def shows(text: str, thing: str) -> bool:
    """Whether the thing is in the text, and not just inside a longer word."""
    at = text.find(thing)
    while at >= 0:
        end = at + len(thing)
        starts = at == 0 or not (text[at - 1] + thing[0]).isalnum()
        if starts and (end == len(text) or not (thing[-1] + text[end]).isalnum()):
            return True
        at = text.find(thing, at + 1)
    return False


def _used(view: View) -> set[str]:
    """The ids, paths, numbers and quoted lines in what the model wrote."""
    written: list[str] = []
    for call in view.of_kind("call"):
        strings = strings_in(call.text)
        written += [call.text] if strings is None else strings
    lines = (line.strip() for text in written for line in text.splitlines())
    prose = [part.text for part in view.of_kind("reply")]
    words = (word.strip(".:-") for word in WORD.findall("\n".join(prose + written)))
    quoted = {line for line in lines if len(line) >= QUOTED_LINE}
    return quoted | {word for word in words if len(word) >= 4 and DISTINCTIVE.search(word)}
