"""Which old turns stay, and which lines of which results, for the room that a cut has."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from operator import add

from windowkeeper import tuning
from windowkeeper.elide.blocks import Blocks
from windowkeeper.elide.choose import Bundle, Cover, Excerpt
from windowkeeper.elide.words import words
from windowkeeper.elide.worth import favour, put_failures_first
from windowkeeper.strategies.arrival import text_edit
from windowkeeper.strategies.distill.files import Files
from windowkeeper.strategies.distill.floor import LONGEST_FOCUS, barest, least, whole
from windowkeeper.strategies.distill.interest import Interest, outline_of
from windowkeeper.strategies.distill.showing import text_of
from windowkeeper.tokens import count_tokens
from windowkeeper.window import holds
from windowkeeper.window.archive import media_markers
from windowkeeper.window.pieces import Edit, Piece
from windowkeeper.window.policy import Distill
from windowkeeper.window.turns import Turn
from windowkeeper.window.window import Window


class Spender:
    def __init__(
        self, window: Window, policy: Distill, focus: str, files: Files, least_worth: float
    ) -> None:
        self._window, self._focus, self._files = window, focus, files
        self._least_worth = least_worth  # of a token from the past
        self._request = [p for turn in holds.current_request(window, policy) for p in turn.pieces]
        self._interest = Interest(window, self._request, focus)
        self._turn_worth = dict.fromkeys(holds.pins(window, policy), tuning.PINNED_TURN)
        self._turn_worth |= dict.fromkeys(holds.recent(window, policy), tuning.RECENT_TURN)
        self._fades = _fades(window)

    def is_wanted_back(self, edge: int) -> bool:
        """Whether a request since `edge` names something that an earlier cut left out."""
        window = self._window
        named = {word for piece in self._request if piece.number > edge for word in piece.words}
        return any(
            word not in edit.text and word in window.by_number[number].words
            for number, edit in window.edits.items()
            if number < edge
            for word in named
            if word in window.by_number[number].part.text  # far cheaper than finding its words
        )

    def excerpt_new(self, pieces: Sequence[Piece], room: int) -> dict[int, Edit]:
        excerpts = self._excerpts(pieces)
        put_failures_first(excerpts.values())
        for piece, excerpt in excerpts.items():
            if call := self._window.by_number.get(piece.call or 0):
                favour([excerpt], call.part.text[:LONGEST_FOCUS])
        room -= sum(map(least, pieces))
        pictures = set()
        for piece in reversed(excerpts):
            if 0 < (cost := sum(item.tokens for item in piece.part.media)) <= room:
                pictures.add(piece)
                room -= cost
        offers = [Bundle(list(excerpts.values()), is_open=True)]
        self._cover(offers).spend(offers, room)
        return self._edits(excerpts, pictures)

    def excerpt_past(
        self,
        staying: Collection[Turn],
        edits: dict[int, Edit],
        old: Sequence[Piece],
        loose: Sequence[Turn],
        room: int,
        originals: int,
    ) -> tuple[set[Turn], dict[int, Edit]]:
        """The loose turns that stay, and `edits` with those to them and to the `old` pieces.

        Together they take `room` tokens, and their originals about `originals`.
        """
        fixed, excerpts = self._excerpts(old), {turn: self._excerpts(turn.pieces) for turn in loose}
        bundles = {turn: self._bundle(turn, excerpts[turn], originals) for turn in loose}
        offers = [Bundle(list(fixed.values()), is_open=True), *bundles.values()]
        cover = self._cover(offers)
        for piece in (piece for turn in staying for piece in turn.pieces if piece not in fixed):
            edit = edits.get(piece.number)
            cover.mark_shown(words(edit.text) if edit else piece.words)
        cover.spend(offers, room, self._least_worth)
        kept = {turn for turn, bundle in bundles.items() if bundle.is_open}
        for turn in kept:
            fixed |= excerpts[turn]
        return kept, edits | self._edits(fixed)

    def _bundle(self, turn: Turn, excerpts: dict[Piece, Excerpt], originals: int) -> Bundle:
        shown = sorted({word for p in turn.pieces if p not in excerpts for word in p.words})
        worth = self._turn_worth.get(turn, 0)
        own = dict.fromkeys(shown, tuning.OWN_WORD * self._fades[turn.pieces[-1]])
        load = min(0.5, whole(turn) / originals)
        return Bundle(list(excerpts.values()), barest(turn) + tuning.SPLIT, worth, own, load)

    def _cover(self, offers: list[Bundle]) -> Cover:
        excerpts = [excerpt for bundle in offers for excerpt in bundle.excerpts]
        favour(excerpts, self._focus)
        asked = " ".join(piece.part.text[:LONGEST_FOCUS] for piece in self._request)
        favour(excerpts, asked, tuning.REQUEST)
        own = (word for bundle in offers for word in bundle.words)
        return Cover(self._interest.evidence.word_worth((e.outline for e in excerpts), own))

    def _excerpts(self, pieces: Iterable[Piece]) -> dict[Piece, Excerpt]:
        """Empty excerpts of those pieces that a marker would shorten, or that are out of date."""
        return {
            piece: self._excerpt(piece)
            for piece in pieces
            if least(piece) < piece.tokens or (piece.part.editable and self._files.outdated(piece))
        }

    def _excerpt(self, piece: Piece) -> Excerpt:
        outline = outline_of(self._window, piece)
        if isinstance(outline, Blocks) and piece in self._window.new_results:
            outline = Blocks(piece.outline, keeps_numbers=True)
        is_current = not self._request or piece.number > self._request[0].number
        excerpt = self._interest.evidence.excerpt(outline, is_current, self._fades[piece])
        if isinstance(outline, Blocks):
            excerpt.worth = list(map(add, excerpt.worth, self._interest.block_worth(piece)))
        return excerpt

    def _edits(
        self, excerpts: dict[Piece, Excerpt], pictures: Collection[Piece] = ()
    ) -> dict[int, Edit]:
        edits, folder = {}, self._window.folder
        for piece, excerpt in excerpts.items():
            outdated = self._files.outdated(piece)
            has_failed = piece.has_failed(self._window.action_of(piece))
            text = text_of(excerpt, folder + piece.file, outdated, has_failed)
            if piece.part.media and piece not in pictures:
                text = "\n".join(filter(None, [text, *media_markers(piece, folder)]))
                edit = Edit(text, count_tokens(text) + piece.part.unseen_tokens)
            else:
                edit = text_edit(piece, text)
            if text != piece.part.text and (edit.tokens < piece.tokens or outdated is not None):
                edits[piece.number] = edit
        return edits


def _fades(window: Window) -> dict[Piece, float]:
    """How much each piece still counts, by its age and by whether a later result replaces it."""
    fades, asked_again = {}, set()
    for age, turn in enumerate(reversed(window.turns), 1):
        for piece in turn.pieces:
            fades[piece] = age**-tuning.AGEING
            if call := window.by_number.get(piece.call or 0):
                fades[piece] *= tuning.STALE if (call.tool, call.part.text) in asked_again else 1
                asked_again.add((call.tool, call.part.text))
    return fades
