"""Admitting one result before it is first sent, for doors that see results one at a time."""

from __future__ import annotations

from dataclasses import replace

from windowkeeper.elide.kinds.logs import is_log
from windowkeeper.elide.kinds.shape import PASSING
from windowkeeper.elide.shorten import shorten
from windowkeeper.options import Count, Options
from windowkeeper.strategies.arrival import (
    arrival_edits,
    reads_back,
    result_is_file,
    text_edit,
)
from windowkeeper.window.pieces import Edit, Piece
from windowkeeper.window.revision import Revision, revise
from windowkeeper.window.window import Window


class Limit(Options):
    max_tokens: Count
    max_bytes: Count | None = None
    replaces_preview: bool = False  # the host would not have sent the result whole either


def admit(window: Window, result: Piece, limit: Limit | None, in_view: bool) -> Revision | None:
    """Cuts the result to the limit. With none, it loses only repetition and what is unreadable.

    `in_view` says that the model sees the window's earlier results, so a marker may refer to one.
    """
    if not result.part.editable or reads_back(window, result):
        return None
    if limit:
        edit: Edit | None = _excerpt(window, result, limit)
    else:
        # A host lets a file be edited once it has been read, so a second read must show it again.
        against_earlier = in_view and not result_is_file(window, result)
        edit = arrival_edits(window, against_earlier).get(result.number)
    if edit is None or edit.tokens >= result.tokens:
        return None
    revision = revise(window, edits={**window.edits, result.number: edit})
    if limit:
        revision = replace(revision, reason=f"a result of {result.tokens:,} tokens was too large")
    if limit and limit.replaces_preview:
        note = "the host would have shown only a preview"
        return replace(revision, note=note, replaces_preview=True)
    return revision


def _excerpt(window: Window, result: Piece, limit: Limit) -> Edit:
    """A file keeps its start, exactly. A command may print more, so there the text decides."""
    action = window.action_of(result)
    is_file = result_is_file(window, result) and (
        result.outline.kind in ("code", "diff") or not (action.is_script or _is_report(result))
    )
    path, arguments = window.folder + result.file, window.arguments_of(result)
    text = shorten(result.part.text, limit.max_tokens, path, arguments, is_file, limit.max_bytes)
    return text_edit(result, text)


def _is_report(result: Piece) -> bool:
    """A saved log or report is read for its failures, and not to be edited."""
    outline = result.outline
    has_passes = outline.weights.count(PASSING) > len(outline) / 10
    return outline.kind == "log" and (has_passes or is_log(outline.texts))
