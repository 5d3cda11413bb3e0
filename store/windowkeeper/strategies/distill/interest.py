"""What a window shows that the model is interested in: words, and blocks of files."""

from __future__ import annotations

from collections import Counter
from itertools import pairwise
from math import log1p

from windowkeeper import tuning
from windowkeeper.calls.action import SHORTEST_LINE, file_name
from windowkeeper.elide.blocks import Blocks
from windowkeeper.elide.outline import Outline
from windowkeeper.elide.worth import Evidence, Said, odds
from windowkeeper.strategies.arrival import result_is_file
from windowkeeper.window.pieces import Piece
from windowkeeper.window.window import Window


def outline_of(window: Window, piece: Piece) -> Outline:
    """A file is chosen from in blocks, and anything else in its lines or records."""
    outline, is_file = piece.outline, result_is_file(window, piece)
    if outline.kind in ("json", "log", "listing", "table"):
        return outline.verbatim if is_file else outline
    return piece.blocks if is_file or outline.kind == "code" else outline


class Interest:
    def __init__(self, window: Window, request: list[Piece], focus: str = "") -> None:
        self._window, self._now = window, max(window.by_number)
        self._reads: Counter[str] = Counter()
        self._said: dict[str, float] = {}  # each word of prose, with how lately it was used
        self._sought: dict[str, float] = {}  # and each word of a search
        self._last_shown: dict[str, int] = {}  # each line of a file, with the last piece to have it
        outlines = {p: outline_of(window, p) for p in window.pieces if p.part.editable}
        times: Counter[str] = Counter()
        seen, invented = set[str](), set[str]()
        for piece in window.pieces:
            self._note(piece, outlines.get(piece))
            if piece.by_model:
                times.update(piece.words)
                invented |= piece.words - seen
            else:
                seen |= outlines[piece].vocabulary if piece in outlines else piece.words
        steps = [turn for turn in window.turns if turn.speaker == "model"][-tuning.LATEST_STEPS :]
        task = [*request, *(piece for turn in steps for piece in turn.pieces if piece.by_model)]
        text = "\n".join([focus, *(piece.part.text for piece in task)])
        self.evidence = Evidence(text, outlines.values(), Said(times, self._said, invented))

    def _note(self, piece: Piece, outline: Outline | None) -> None:
        nearness = tuning.NEAR / (tuning.NEAR + self._now - piece.number)
        is_prose = piece.part.kind in ("reply", "user")
        if piece.part.kind == "call":
            action = piece.action
            self._reads.update(map(file_name, action.read))
            added = (line.strip() for line in action.added.split("\n"))
            self._last_shown |= dict.fromkeys(added, piece.number)
            is_prose = action.purpose in ("plan", "add task")
            if action.purpose == "look":
                self._sought |= dict.fromkeys(piece.words, nearness)
        if is_prose or self._window.action_of(piece).purpose == "delegate":
            self._said |= dict.fromkeys(piece.words, nearness)
        for lines in outline.lines_in if isinstance(outline, Blocks) else ():
            self._last_shown |= dict.fromkeys(lines, piece.number)

    def block_worth(self, result: Piece) -> list[float]:
        """Of each block, apart from its words."""
        return [
            tuning.QUOTED_TOKEN * tokens * odds(tuning.BLOCK_WEIGHTS, signs)
            for tokens, signs in zip(
                self.fresh_tokens(result), self.block_signs(result), strict=True
            )
        ]

    def fresh_tokens(self, result: Piece) -> list[float]:
        """Each block's tokens, less the share of its lines that something later shows again."""
        sizes = []
        for lines, tokens in zip(result.blocks.lines_in, result.blocks.tokens, strict=True):
            last = [self._last_shown[line] for line in lines if len(line) >= SHORTEST_LINE]
            sizes.append(tokens * last.count(result.number) / max(1, len(last)))
        return sizes

    def block_signs(self, result: Piece) -> list[tuple[float, ...]]:
        """For each block, in the order of `tuning.BLOCK_WEIGHTS`."""
        blocks, action = result.blocks, self._window.action_of(result)
        names = [file_name(path) for path in action.read]
        reads = sum(self._reads[name] for name in names)
        of_file = log1p(self._now - result.number), log1p(reads)
        file_sought = max((self._sought.get(name, 0) for name in names), default=0)
        copies = Counter(word for block in blocks.words for word in block)
        signs: list[tuple[float, ...]] = []
        for words, (start, end) in zip(blocks.words, pairwise(blocks.starts), strict=True):
            said = sum(self._said.get(word, 0) / copies[word] for word in words)
            sought = sum(self._sought.get(word, 0) / copies[word] for word in words)
            named = max((self._said.get(n, 0) for n in blocks.defined_in(start, end)), default=0)
            signs.append((*of_file, log1p(said), log1p(sought) + file_sought, named))
        return signs
