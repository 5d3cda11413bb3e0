"""Which old turns stay, and which lines of which results, for the room that a cut has."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from windowkeeper.elide.choose import FULL_MARKER, Bundle, Cover, Excerpt, fill_small_gaps
from windowkeeper.elide.render import render
from windowkeeper.elide.worth import Interest, excerpt_of, word_worth
from windowkeeper.tokens import count_tokens
from windowkeeper.window import holds
from windowkeeper.window.archive import media_markers
from windowkeeper.window.pieces import Edit, Piece
from windowkeeper.window.policy import Distill
from windowkeeper.window.strategies.arrival import text_edit
from windowkeeper.window.turns import Turn
from windowkeeper.window.window import Window


class Spender:
    def __init__(self, window: Window, policy: Distill, focus: str) -> None:
        self.window = window
        self.recent = set(holds.recent(window, policy))
        self.pinned = set(holds.pins(window, policy))
        steps = [turn for turn in window.turns if turn.speaker == "model"]
        self.age = {p: age for age, turn in enumerate(reversed(steps)) for p in turn.pieces}
        asked = [p for turn in holds.current_request(window, policy) for p in turn.pieces]
        asked += [p for turn in steps[-3:] for p in turn.pieces if p.by_model]
        self.interest = Interest.of("\n".join([focus, *(piece.part.text for piece in asked)]))

    def least(self, piece: Piece) -> int:
        if not piece.part.editable:
            return piece.tokens
        markers = bool(piece.part.text) + len(piece.part.media)
        return min(piece.tokens, FULL_MARKER * markers + piece.part.unseen_tokens)

    def excerpt_new(self, pieces: Sequence[Piece], room: int) -> dict[int, Edit]:
        excerpts = {
            p: excerpt_of(p.outline, self.interest) for p in pieces if self.least(p) < p.tokens
        }
        room -= sum(map(self.least, pieces))
        pictures = set()
        for piece in reversed(excerpts):
            if 0 < (cost := sum(item.tokens for item in piece.part.media)) <= room:
                pictures.add(piece)
                room -= cost
        cover = Cover(word_worth((p.outline for p in excerpts), self.interest))
        cover.spend([Bundle(list(excerpts.values()), is_open=True)], room)
        return self._edits(excerpts, pictures)

    def excerpt_old(
        self,
        staying: Collection[Turn],
        edits: dict[int, Edit],
        past: Sequence[Piece],
        candidates: Sequence[Turn],
        room: int,
    ) -> tuple[set[Turn], dict[int, Edit]]:
        pieces = [*past, *(p for turn in candidates for p in turn.pieces)]
        excerpts = {
            p: excerpt_of(p.outline, self.interest, 0.97 ** self.age.get(p, 0))
            for p in pieces
            if self.least(p) < p.tokens
        }
        worth = word_worth((p.outline for p in excerpts), self.interest)
        for turn in candidates:
            for p in turn.pieces:
                if p.by_model:
                    worth.update(dict.fromkeys(p.words, 8.0))
        cover = Cover(worth)
        for turn in staying:
            for p in turn.pieces:
                if p not in excerpts and p.number not in edits:
                    cover.mark_shown(p.words)
        bundles = {
            turn: Bundle(
                [excerpts[p] for p in turn.pieces if p in excerpts],
                turn.overhead + sum(map(self.least, turn.pieces)),
                100.0 * (turn in self.recent) + 20.0 * (turn in self.pinned),
                {w for p in turn.pieces if p not in excerpts for w in p.words},
            )
            for turn in candidates
        }
        cover.spend(
            [Bundle([excerpts[p] for p in past if p in excerpts], is_open=True), *bundles.values()],
            room,
        )
        kept = {turn for turn, bundle in bundles.items() if bundle.is_open}
        shown = [*past, *(p for turn in kept for p in turn.pieces)]
        return kept, self._edits({p: excerpts[p] for p in shown if p in excerpts})

    def _edits(
        self, excerpts: dict[Piece, Excerpt], pictures: Collection[Piece] = ()
    ) -> dict[int, Edit]:
        edits = {}
        for piece, excerpt in excerpts.items():
            fill_small_gaps(excerpt)
            text = render(piece.outline, excerpt.kept, self.window.folder + piece.file)
            if piece.part.media and piece not in pictures:
                text = "\n".join(filter(None, [text, *media_markers(piece, self.window.folder)]))
                edit = Edit(text, count_tokens(text) + piece.part.unseen_tokens)
            else:
                edit = text_edit(piece, text)
            if text != piece.part.text and edit.tokens < piece.tokens:
                edits[piece.number] = edit
        return edits
