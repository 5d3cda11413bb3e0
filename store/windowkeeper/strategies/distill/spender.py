"""Which old turns stay, and which lines of which results, for the room that a cut has."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from math import exp
from operator import mul

from windowkeeper.elide.blocks import Blocks
from windowkeeper.elide.choose import Bundle, Cover, Excerpt
from windowkeeper.elide.marker import marker
from windowkeeper.elide.outline import Outline
from windowkeeper.elide.render import describe, render, runs, without_small_gaps
from windowkeeper.elide.words import words
from windowkeeper.elide.worth import REQUEST, Evidence, favour
from windowkeeper.strategies.arrival import result_is_file, text_edit
from windowkeeper.strategies.distill import tuning
from windowkeeper.strategies.distill.files import Files, Interest
from windowkeeper.strategies.distill.floor import barest, least, whole
from windowkeeper.tokens import count_tokens
from windowkeeper.window import holds
from windowkeeper.window.archive import media_markers
from windowkeeper.window.pieces import Edit, Piece
from windowkeeper.window.policy import Distill
from windowkeeper.window.turns import Turn
from windowkeeper.window.window import Window


def outline_of(window: Window, piece: Piece) -> Outline:
    """A file is chosen from in blocks, and anything else in its lines or records."""
    kind = piece.outline.kind
    is_file = result_is_file(window, piece) and kind not in ("json", "log", "listing", "table")
    return piece.blocks if is_file or kind == "code" else piece.outline


def evidence_of(window: Window, policy: Distill, focus: str = "") -> Evidence:
    steps = [turn for turn in window.turns if turn.speaker == "model"]
    task = [piece for turn in holds.current_request(window, policy) for piece in turn.pieces]
    task += [
        piece for turn in steps[-tuning.LATEST_STEPS :] for piece in turn.pieces if piece.by_model
    ]
    return Evidence(
        "\n".join([focus, *(piece.part.text for piece in task)]),
        [outline_of(window, piece) for piece in window.pieces if piece.part.editable],
        [piece.words for piece in window.pieces if piece.by_model],
    )


def result_signs(window: Window, evidence: Evidence, piece: Piece, request: int) -> Sequence[float]:
    call = window.by_number.get(piece.call or 0)
    echoed, is_file = call.words if call else (), result_is_file(window, piece)
    return evidence.result_signs(outline_of(window, piece), echoed, is_file, piece.number > request)


class Spender:
    def __init__(
        self, window: Window, policy: Distill, focus: str, files: Files, room: int
    ) -> None:
        self._window, self._focus, self._files = window, focus, files
        self._interest = Interest(window, files)
        is_gentle = not window.cut_at and window.iteration >= tuning.SLOW_FILL
        thrift = 0 if not room else tuning.GENTLE_THRIFT if is_gentle else 1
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
            for word in named & window.by_number[number].words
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
        return Bundle(list(excerpts.values()), barest(turn) + tuning.SPLIT, worth, own, load)

    def _cover(self, offers: list[Bundle]) -> Cover:
        excerpts = [excerpt for bundle in offers for excerpt in bundle.excerpts]
        favour(excerpts, self._focus)
        favour(
            excerpts, " ".join(p.part.text[: tuning.LONGEST_FOCUS] for p in self._request), REQUEST
        )
        own = (word for bundle in offers for word in bundle.words)
        return Cover(self._evidence.word_worth((excerpt.outline for excerpt in excerpts), own))

    def _excerpts(self, pieces: Iterable[Piece]) -> dict[Piece, Excerpt]:
        """Empty excerpts of those pieces that a marker would shorten, or that are out of date."""
        return {
            piece: self._excerpt(piece)
            for piece in pieces
            if least(piece) < piece.tokens or (piece.part.editable and self._files.outdated(piece))
        }

    def _excerpt(self, piece: Piece) -> Excerpt:
        window, request = self._window, self._request[0].number if self._request else 0
        outline, signs = (
            outline_of(window, piece),
            result_signs(window, self._evidence, piece, request),
        )
        excerpt = self._evidence.excerpt(outline, signs, self._fades[piece])
        if each := self._outcomes.get(piece):
            excerpt.worth = [
                w + each * t for w, t in zip(excerpt.worth, outline.tokens, strict=True)
            ]
        if isinstance(outline, Blocks):
            weights = list(tuning.QUOTE_WEIGHTS.values())
            for index, block in enumerate(self._interest.signs(piece)):
                odds = exp(sum(map(mul, weights, block)))
                excerpt.worth[index] += tuning.QUOTE * odds / (1 + odds)
        return excerpt

    def _edits(
        self, excerpts: dict[Piece, Excerpt], pictures: Collection[Piece] = ()
    ) -> dict[int, Edit]:
        edits, folder = {}, self._window.folder
        for piece, excerpt in excerpts.items():
            outdated = self._files.outdated(piece)
            text = _text(piece, excerpt, folder + piece.file, outdated)
            if piece.part.media and piece not in pictures:
                text = "\n".join(filter(None, [text, *media_markers(piece, folder)]))
                edit = Edit(text, count_tokens(text) + piece.part.unseen_tokens)
            else:
                edit = text_edit(piece, text)
            if text != piece.part.text and (edit.tokens < piece.tokens or outdated is not None):
                edits[piece.number] = edit
        return edits


def _text(piece: Piece, excerpt: Excerpt, path: str, outdated: Sequence[int] | None) -> str:
    chosen, outline, bare = excerpt.outline, piece.outline, None
    kept = bytearray(without_small_gaps(chosen, excerpt.kept, path))
    if isinstance(chosen, Blocks):
        kept, bare = chosen.lines_of(kept), chosen.bare if chosen.is_numbered else None
    shown = bytes(kept)
    for unit in outline.units_in_lines(outdated or ()):
        kept[unit] = 0
    labels = {
        start: f"{describe(outline, start, end)}, since replaced"
        for is_kept, start, end in (runs(kept) if outdated else ())
        if not is_kept and all(shown[start:end])
    }
    text = render(outline, kept, path, labels, exact=isinstance(chosen, Blocks), bare=bare)
    if outdated is not None and any(kept) and not labels:
        return f"{text.removesuffix(chr(10))}\n{marker('the file has changed since')}"
    return text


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
