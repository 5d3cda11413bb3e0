"""Cutting new results to a size, for doors that see results but never the window they go to."""

from __future__ import annotations

from windowkeeper.elide.shorten import shorten
from windowkeeper.window.policy import Policy
from windowkeeper.window.revision import Revision, revise
from windowkeeper.window.strategies.arrival import reads_back, reads_file, text_edit
from windowkeeper.window.window import Window


def admit(
    window: Window, policy: Policy, result: int, max_tokens: int, max_bytes: int | None = None
) -> Revision | None:
    """Excerpts one result with its call's arguments in mind. A file keeps its start, exactly."""
    piece = window.by_number[result]
    if not piece.part.editable or reads_back(window, piece):
        return None
    arguments = window.by_number[piece.call].part.text if piece.call else ""
    path, is_file = window.folder + piece.file, reads_file(piece.tool, arguments)
    edit = text_edit(
        piece, shorten(piece.part.text, max_tokens, path, arguments, is_file, max_bytes)
    )
    if edit.tokens >= piece.tokens:
        return None
    return revise(window, policy, edits={**window.edits, result: edit})
