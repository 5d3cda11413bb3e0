"""Which old turns stay, and which lines of which results, for the room that a cut has."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from windowkeeper.elide.choose import Bundle, Cover, Excerpt
from windowkeeper.elide.render import render, without_small_gaps
from windowkeeper.elide.words import words
from windowkeeper.elide.worth import REQUEST, Evidence, favour
from windowkeeper.strategies.arrival import result_is_file, text_edit
from windowkeeper.strategies.distill import tuning
from windowkeeper.strategies.distill.floor import barest, least, whole
from windowkeeper.tokens import count_tokens
from windowkeeper.window import holds
from windowkeeper.window.archive import media_markers
from windowkeeper.window.pieces import Edit, Piece
from windowkeeper.window.policy import Distill
from windowkeeper.window.turns import Turn
from windowkeeper.window.window import Window


def evidence_of(window: Window, policy: Distill, focus: str = "") -> Evidence:
    steps = [turn for turn in window.turns if turn.speaker == "model"]
    task = [piece for turn in holds.current_request(window, policy) for piece in turn.pieces]
    task += [
        piece for turn in steps[-tuning.LATEST_STEPS :] for piece in turn.pieces if piece.by_model
    ]
    return Evidence(
        "\n".join([focus, *(piece.part.text for piece in task)]),
        [piece.outline for piece in window.pieces if piece.part.editable],
        [piece.words for piece in window.pieces if piece.by_model],
    )


def result_signs(window: Window, evidence: Evidence, piece: Piece, request: int) -> Sequence[float]:
    call = window.by_number.get(piece.call or 0)
    echoed, is_file = call.words if call else (), result_is_file(window, piece)
    return evidence.result_signs(piece.outline, echoed, is_file, piece.number > request)


class Spender:
    def __init__(
        self, window: Window, policy: Distill, focus: str, room: int, thrift: float
    ) -> None:
        self._window, self._focus = window, focus
        self._request = [p for turn in holds.current_request(window, policy) for p in turn.pieces]
        self._turn_worth = dict.fromkeys(holds.pins(window, policy), tuning.PINNED_TURN)
        recent = holds.recent(window, policy)
        self._turn_worth |= dict.fromkeys(recent, tuning.RECENT_TURN)
        self._outcomes = _outcomes(recent)
        self._least_ratio = (
            tuning.LEAST_RATIO * (tuning.USUAL_ROOM / max(room, tuning.USUAL_ROOM)) ** 0.5 * thrift
        )
        self._evidence = evidence_of(window, policy, focus)
        self._fades = _fades(window)

    def is_wanted_back(self, edge: int) -> bool:
        """Whether a request since `edge` names something that an earlier cut left out."""
        window = self._window
        named = {word for piece in self._request if piece.number > edge for word in piece.words}
        return any(
            word not in edit.text
            for number, edit in window.edits.items()
            if number < edge
            for word in named & window.by_number[number].outline.vocabulary
        )

    def excerpt_new(self, pieces: Sequence[Piece], room: int) -> dict[int, Edit]:
        excerpts = self._excerpts(pieces)
        for piece, excerpt in excerpts.items():
            if call := self._window.by_number.get(piece.call or 0):
                favour([excerpt], call.part.text[: tuning.LONGEST_FOCUS])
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
        cover.spend(offers, room, int((1 - tuning.UNCONDITIONAL) * room), self._least_ratio)
        kept = {turn for turn, bundle in bundles.items() if bundle.is_open}
        for turn in kept:
            fixed |= excerpts[turn]
        return kept, edits | self._edits(fixed)

    def _bundle(self, turn: Turn, excerpts: dict[Piece, Excerpt], originals: int) -> Bundle:
        shown = sorted({word for p in turn.pieces if p not in excerpts for word in p.words})
        # A step is worth a little in itself: it tells the model what it has done already.
        worth = self._turn_worth.get(turn, tuning.STEP * self._fades[turn.pieces[-1]])
        own = dict.fromkeys(shown, tuning.OWN_WORD)
        load = min(0.5, whole(turn) / originals)
        return Bundle(list(excerpts.values()), barest(turn), worth, own, load)

    def _cover(self, offers: list[Bundle]) -> Cover:
        excerpts = [excerpt for bundle in offers for excerpt in bundle.excerpts]
        favour(excerpts, self._focus)
        favour(
            excerpts, " ".join(p.part.text[: tuning.LONGEST_FOCUS] for p in self._request), REQUEST
        )
        own = (word for bundle in offers for word in bundle.words)
        return Cover(self._evidence.word_worth((excerpt.outline for excerpt in excerpts), own))

    def _excerpts(self, pieces: Iterable[Piece]) -> dict[Piece, Excerpt]:
        """Empty excerpts of those pieces that a marker would shorten."""
        evidence, request = self._evidence, self._request[0].number if self._request else 0
        excerpts = {
            p: evidence.excerpt(
                p.outline, result_signs(self._window, evidence, p, request), self._fades[p]
            )
            for p in pieces
            if least(p) < p.tokens
        }
        for piece in excerpts.keys() & self._outcomes.keys():
            worth, each = excerpts[piece].worth, self._outcomes[piece]
            worth[:] = [w + each * t for w, t in zip(worth, piece.outline.tokens, strict=True)]
        return excerpts

    def _edits(
        self, excerpts: dict[Piece, Excerpt], pictures: Collection[Piece] = ()
    ) -> dict[int, Edit]:
        edits, folder = {}, self._window.folder
        for piece, excerpt in excerpts.items():
            path = folder + piece.file
            text = render(
                piece.outline, without_small_gaps(piece.outline, excerpt.kept, path), path
            )
            if piece.part.media and piece not in pictures:
                text = "\n".join(filter(None, [text, *media_markers(piece, folder)]))
                edit = Edit(text, count_tokens(text) + piece.part.unseen_tokens)
            else:
                edit = text_edit(piece, text)
            if text != piece.part.text and edit.tokens < piece.tokens:
                edits[piece.number] = edit
        return edits


def _outcomes(recent: Sequence[Turn]) -> dict[Piece, float]:
    """What each token of a recent result is worth, whatever its words. Long ones get little."""
    return {
        piece: tuning.OUTCOME
        * tuning.OUTCOME_FADE**age
        * tuning.SHORT_RESULT
        / max(tuning.SHORT_RESULT, piece.tokens) ** 2
        for age, turn in enumerate(reversed(recent))
        for piece in turn.results
    }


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
