"""Edits to results that have not been sent yet. They cost the prompt cache nothing."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable

from windowkeeper.elide.repeats import fold_repeats
from windowkeeper.tokens import count_tokens
from windowkeeper.tuning import SHORTEST_REPEAT
from windowkeeper.window.pieces import Edit, Piece
from windowkeeper.window.read_backs import is_read_back
from windowkeeper.window.window import Window

COMPARED = 30  # earlier results that a new one is compared with


def result_is_file(window: Window, result: Piece) -> bool:
    """Whether its call reads a file, which the model may be about to edit."""
    action = window.action_of(result)
    return action.purpose == "read" or bool(action.read)


def reads_back(window: Window, result: Piece) -> bool:
    return is_read_back(result.tool, window.arguments_of(result), [window.home])


def arrival_edits(window: Window, against_earlier: bool = True) -> dict[int, Edit]:
    """For each new result that has any, its text less plain repetition and what is unreadable."""
    edits: dict[int, Edit] = {}
    in_view = window.pieces[len(window.ignored) :]
    bulky = [p for p in in_view if p.part.kind == "result" and p.tokens > SHORTEST_REPEAT]
    for result in window.new_results:
        part = result.part
        if not part.editable or result.tokens < SHORTEST_REPEAT or reads_back(window, result):
            continue
        if against_earlier and result.number in window.edits:
            continue
        place = bisect_left(bulky, result.order, key=lambda piece: piece.order)
        shown = {
            p.number: edits[p.number].text if p.number in edits else window.text_of(p)
            for p in reversed(bulky[max(0, place - COMPARED) : place] if against_earlier else [])
        }
        path, is_file = window.folder + result.file, result_is_file(window, result)
        folded = fold_repeats(result.outline, path, shown, is_file)
        if (
            folded
            and (edit := text_edit(result, folded.text, folded.sources)).tokens < result.tokens
        ):
            edits[result.number] = edit
    return edits


def text_edit(piece: Piece, text: str, sources: Iterable[int] = ()) -> Edit:
    """An edit that changes a piece's text, and keeps its images."""
    rest = piece.part.unseen_tokens + sum(item.tokens for item in piece.part.media)
    return Edit(text, count_tokens(text) + rest, keeps_media=True, sources=frozenset(sources))
