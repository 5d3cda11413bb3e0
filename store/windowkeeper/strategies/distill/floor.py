"""What the model was told, and the little else that every cut must leave."""

from __future__ import annotations

from windowkeeper import tuning
from windowkeeper.elide.choose import FULL_MARKER
from windowkeeper.elide.shorten import shorten
from windowkeeper.tokens import count_tokens
from windowkeeper.window import holds
from windowkeeper.window.pieces import Edit, Piece
from windowkeeper.window.policy import Distill
from windowkeeper.window.turns import Turn
from windowkeeper.window.window import Window

FIRM = ("system", "current-request", "unresolved-call", "provider")  # holds that beat the budget
USUAL_CALL = 500  # tokens; a larger call passes in a step, and must not cost the user's words
LONGEST_FOCUS = 300  # characters of a call or a request: the rest is content, not a query


def least(piece: Piece) -> int:
    """Its tokens when all that can leave has left."""
    if not piece.part.editable:
        return piece.tokens
    markers = bool(piece.part.text) + len(piece.part.media)
    return min(piece.tokens, FULL_MARKER * markers + piece.part.unseen_tokens)


def barest(turn: Turn) -> int:
    return turn.overhead + sum(map(least, turn.pieces))


def whole(turn: Turn) -> int:
    return turn.overhead + sum(piece.tokens for piece in turn.pieces)


def shortened(window: Window, piece: Piece, tokens: int, focus: str = "") -> Edit:
    text = shorten(piece.part.text, tokens, window.folder + piece.file, focus)
    rest = piece.part.unseen_tokens + sum(item.tokens for item in piece.part.media)
    return Edit(text, count_tokens(text) + rest, keeps_media=True)


class Floor:
    """The user's words stay whole while they fit. Then long pastes give way before short rules."""

    def __init__(self, window: Window, policy: Distill, budget: int, fills: bool) -> None:
        self._window, self._budget = window, budget
        self.new = [piece for piece in window.new_results if piece.part.editable]
        self._request = holds.current_request(window, policy)
        # Their results and pictures are shortened only when nothing else helps.
        self.verbatim = {*self._request, *holds.kept_tool(window, policy)}
        # A paste that was shortened stays so, since changing it back would cost the cache.
        self.pastes = {n: e for n, e in window.edits.items() if _is_text(window.by_number[n])}
        new = set(window.new_results)
        firm = {turn for name in FIRM for turn in holds.HOLDS[name](window, policy)}
        firm |= {turn for turn in window.turns if not new.isdisjoint(turn.results)}
        firm |= self._ending(firm)
        self._firm, self._calls = firm, sum(barest(t) for t in firm if t.speaker == "model")
        self._words = self._in_order_of_going([turn for turn in window.turns if turn not in firm])
        self.given_up: set[Turn] = set()
        self._make_room(0 if fills else tuning.WORKING_ROOM)
        self.turns = firm | set(self._words) - self.given_up
        # What those turns can still lose: old results and old pictures.
        self.old = [
            piece
            for turn in window.turns
            if turn in self.turns and turn not in self.verbatim
            for piece in turn.pieces
            if piece.part.editable and piece not in new
        ]
        self.size = sum(whole(turn) - self._saved(turn) for turn in self.turns)
        self.size -= sum(piece.tokens for piece in self.new)
        self.size -= sum(piece.tokens - least(piece) for piece in self.old)

    def last_to_go(self, tokens: int) -> set[Turn]:
        """The next of the remaining words that free this many tokens, or all of them."""
        turns: set[Turn] = set()
        for turn in self._words if self._calls <= USUAL_CALL else ():
            if tokens > 0 and turn not in self.given_up:
                turns.add(turn)
                tokens -= self._smallest(turn)
        return turns

    def _smallest(self, turn: Turn) -> int:
        return (whole(turn) if turn in self.verbatim else barest(turn)) - self._saved(turn)

    def _saved(self, turn: Turn) -> int:
        return sum(p.tokens - self.pastes.get(p.number, p).tokens for p in turn.pieces)

    def _ending(self, firm: set[Turn]) -> set[Turn]:
        """The last turn, if it fits: an answer or a host's text goes before the user's words."""
        turns = self._window.turns
        last = set([turn for turn in turns if turn.speaker != "system"][-1:])
        words = {turn for turn in turns if turn.speaker == "user"} | self.verbatim
        size = sum(map(self._smallest, firm | words | last))
        is_in_reach = sum(map(barest, firm)) <= self._budget
        return set() if is_in_reach and size + 2 * FULL_MARKER > self._budget else last

    def _in_order_of_going(self, turns: list[Turn]) -> list[Turn]:
        # A host's text may carry standing instructions, but one copy of it is enough.
        standing = [turn for turn in turns if turn.speaker == "host" and not is_report(turn)]
        hosts = {tuple(piece.part.text for piece in turn.pieces): turn for turn in standing}
        said = [turn for turn in turns if turn.speaker == "user" or turn in self.verbatim]
        first = next((turn for turn in self._window.turns if turn.speaker == "user"), None)
        said.sort(key=lambda turn: (turn is first, not _pastes(turn)))
        return [*hosts.values(), *said]

    def _make_room(self, working_room: int) -> None:
        budget, words = self._budget, self._words
        spoken = [turn for turn in self._firm if turn.speaker != "model"]
        size = min(self._calls, USUAL_CALL) + sum(map(self._smallest, [*spoken, *words]))
        if size + max(working_room, FULL_MARKER) <= budget:
            return
        was_over, target = size + FULL_MARKER > budget, int(tuning.CROWDED * budget)
        seen = self._window.last_model_piece.number if self._window.last_model_piece else 0
        in_order = [*words, *sorted(spoken, key=lambda turn: turn.number)]
        for turn in in_order:
            if turn.speaker == "host" and turn not in self._firm and size > target and was_over:
                self.given_up.add(turn)
                size -= self._smallest(turn)
                continue
            for piece in _pastes(turn):
                # What the model has yet to read, or is working on, is cut only if it cannot fit.
                is_needed = turn in self._firm or piece.number > seen
                if size + FULL_MARKER > budget if is_needed else size > target:
                    size -= self._shorten(piece, size - target)
        if size + FULL_MARKER <= budget or sum(map(self._smallest, spoken)) > budget:
            return  # losing more is not needed, or would not help
        for turn in words:
            if size > target and turn not in self.given_up:
                self.given_up.add(turn)
                size -= self._smallest(turn)

    def _shorten(self, piece: Piece, by: int) -> int:
        """Returns the tokens that it saved."""
        before = self.pastes.get(piece.number, piece).tokens
        if before <= tuning.PASTE:
            return 0
        tokens, opening = max(2 * tuning.SHORT, before - by), piece.part.text[:LONGEST_FOCUS]
        self.pastes[piece.number] = shortened(self._window, piece, tokens, opening)
        return before - self.pastes[piece.number].tokens


def is_report(turn: Turn) -> bool:
    """A host's word that a task has ended, with what came of it."""
    return turn.pieces[0].part.host_text == "report"


def _is_text(piece: Piece) -> bool:
    return piece.part.kind == "user" and not piece.part.media


def _pastes(turn: Turn) -> list[Piece]:
    return [p for p in turn.pieces if p.part.is_plain_text and p.tokens > tuning.PASTE]
