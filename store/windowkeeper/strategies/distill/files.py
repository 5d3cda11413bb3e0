"""The files that the model has read and changed: what is out of date."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from windowkeeper.calls.action import SHORTEST_LINE, file_name, same_file
from windowkeeper.elide.kinds.code import without_number
from windowkeeper.elide.layout import split_lines
from windowkeeper.window.pieces import Piece
from windowkeeper.window.turns import Turn
from windowkeeper.window.window import Window


class Files:
    def __init__(self, window: Window) -> None:
        self._window = window
        steps = [turn for turn in window.turns if turn.speaker == "model"]
        self.changes = {
            call: turn
            for turn in steps
            for call in turn.calls
            # A script that failed may have done so after it wrote.
            if call.action.changed and (call.action.is_script or turn.has_succeeded(call))
        }
        self._later: dict[Piece, list[Piece]] = {}

    def changes_since(self, piece: Piece) -> list[Piece]:
        """The later calls that changed a file which this call, or this result, has lines of."""
        if piece not in self._later:
            action = piece.action if piece.by_model else self._window.action_of(piece)
            own = action.read + action.changed
            text = "" if piece.by_model else self._window.arguments_of(piece) + piece.part.text
            is_one_file = len(own) == 1
            later = [call for call in self.changes if call.number > (piece.call or piece.number)]
            by_script = {path for c in later if c.action.is_script for path in c.action.changed}
            shown = {
                path
                for path in {path for call in later for path in call.action.changed}
                if any(same_file(path, it, action.is_script or path in by_script) for it in own)
                or (not is_one_file and file_name(path) in text)
            }
            self._later[piece] = [c for c in later if not shown.isdisjoint(c.action.changed)]
        return self._later[piece]

    def outdated(self, result: Piece) -> tuple[int, ...] | None:
        """Its lines, from 0, that calls have replaced. None if its file is unchanged."""
        known, changes = self._window.outdated.get(result.number), self.changes_since(result)
        if not changes:
            return known
        is_read = bool(self._window.action_of(result).read)
        replaced = {
            line for call in changes for line in self._replaced(call, result, result.part.text)
        }
        lines = split_lines(result.part.text) if replaced else []
        pattern = re.compile("|".join(map(re.escape, replaced)))
        found = {number for number, line in enumerate(lines) if pattern.search(line)}
        return tuple(sorted(found.union(known or ()))) if found or is_read else known

    def outdating(self, piece: Piece, text: str) -> Iterator[Turn]:
        """The turns without which this text of a piece would pass for the file as it is now."""
        for call in self.changes_since(piece):
            if any(self._replaced(call, piece, text)):
                yield self.changes[call]

    def _replaced(self, call: Piece, piece: Piece, text: str) -> Iterable[str]:
        action = call.action
        if not action.overwrites:
            return (line for line in action.removed if line in text)
        if not (piece.by_model or self._window.action_of(piece).read):
            return ()
        lines = (without_number(line).strip() for line in text.split("\n"))
        return (
            line
            for line in lines
            if len(line) >= SHORTEST_LINE
            and line not in action.added
            and not line.startswith("[... ")
        )
