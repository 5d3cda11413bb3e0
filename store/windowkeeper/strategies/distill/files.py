"""The files that the model has read and changed: which are in hand, and what is out of date."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from math import log, log1p

from windowkeeper.calls.action import SHORTEST_LINE, file_name, same_file
from windowkeeper.elide.kinds.code import LINE_NUMBER
from windowkeeper.elide.layout import split_lines
from windowkeeper.strategies.distill import tuning
from windowkeeper.window.pieces import Piece
from windowkeeper.window.turns import Turn
from windowkeeper.window.window import Window

_NOT_SOURCE = re.compile(r"\.(?:md|txt|rst|json|jsonl|lock|log|csv|out|output)$")


class Files:
    def __init__(self, window: Window) -> None:
        self._window = window
        steps = [turn for turn in window.turns if turn.speaker == "model"]
        self.changes = {
            call: turn
            for turn in steps
            for call in turn.calls
            if call.action.changed and turn.has_succeeded(call)
        }
        self._later: dict[Piece, list[Piece]] = {}

    def changes_since(self, piece: Piece) -> list[Piece]:
        """The later calls that changed a file which this call, or this result, has lines of."""
        if piece not in self._later:
            action = piece.action if piece.by_model else self._window.action_of(piece)
            own = action.read + action.changed
            text = "" if piece.by_model else self._window.arguments_of(piece) + piece.part.text
            is_one_file = len(own) == 1
            self._later[piece] = [
                call
                for call in self.changes
                if call.number > (piece.call or piece.number)
                and any(
                    any(same_file(path, other) for other in own)
                    or (not is_one_file and file_name(path) in text)
                    for path in call.action.changed
                )
            ]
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
        lines = (
            LINE_NUMBER.sub("", line, 1).strip() if LINE_NUMBER.match(line) else line.strip()
            for line in text.split("\n")
        )
        return (
            line
            for line in lines
            if len(line) >= SHORTEST_LINE
            and line not in action.added
            and not line.startswith("[... ")
        )


class Interest:
    """Signs that the model is about to quote a block of a file."""

    def __init__(self, window: Window, files: Files) -> None:
        self._window, self._files = window, files
        turns = [turn for turn in window.turns if turn.speaker in ("model", "user")]
        self._now = max(window.by_number)
        self._request = max((t.number for t in turns if t.speaker == "user"), default=0)
        self._changed: dict[str, int] = {}
        self._reads: defaultdict[str, list[int]] = defaultdict(list)
        self._committed = 0
        self._said: dict[str, int] = {}  # each word of prose, with when it was last used
        self._used: dict[str, int] = {}  # each word of a call
        for deed in (deed for gap in window.gaps for deed in gap.deeds):
            self._changed[file_name(deed.subject)] = deed.turn
            if deed.subject.startswith("git commit"):
                self._committed = max(self._committed, deed.turn)
        for turn in turns:
            for piece in turn.pieces:
                self._note(piece)

    def _note(self, piece: Piece) -> None:
        if piece.part.kind == "call":
            action = piece.action
            for path in action.changed:
                self._changed[file_name(path)] = max(
                    piece.number, self._changed.get(file_name(path), 0)
                )
            for path in action.read:
                self._reads[file_name(path)].append(piece.number)
            if "git commit" in action.commands:
                self._committed = max(self._committed, piece.number)
            is_prose = action.purpose in ("plan", "add task")
            (self._said if is_prose else self._used).update(
                dict.fromkeys(piece.words, piece.number)
            )
        elif (
            piece.part.kind in ("reply", "user")
            or self._window.action_of(piece).purpose == "delegate"
        ):
            self._said.update(dict.fromkeys(piece.words, piece.number))

    def signs(self, result: Piece) -> list[tuple[float, ...]]:
        """For each block, in the order of `tuning.QUOTE_WEIGHTS`."""
        blocks, number = result.blocks, result.number
        names = [file_name(path) for path in self._window.action_of(result).read] or [""]
        changed = max(self._changed.get(name, 0) for name in names)
        reads = [at for name in names for at in self._reads[name]]
        named = max(self._said.get(name, 0) for name in names)
        of_file = (
            1.0,
            log1p(self._now - number),
            log(1 + result.tokens),
            bool(changed),
            self._nearness(changed),
            bool(changed) and changed < self._committed,
            self._nearness(named),
            log1p(len(reads)),
            max(reads, default=0) > number,
            number > self._request,
            all(_NOT_SOURCE.search(name) for name in names),
            bool(self._changed),
        )
        copies = Counter(word for unit in blocks.words for word in unit)
        signs: list[tuple[float, ...]] = []
        for index, (unit, tokens) in enumerate(zip(blocks.words, blocks.tokens, strict=True)):
            said = sum(self._nearness(self._said.get(w, 0)) / copies[w] for w in unit)
            used = sum(self._nearness(self._used.get(w, 0)) / copies[w] for w in unit)
            signs.append((*of_file, log(1 + tokens), log1p(said), log1p(used), index == 0))
        return signs

    def _nearness(self, number: int) -> float:
        return tuning.NEAR / (tuning.NEAR + self._now - number) if number else 0.0
