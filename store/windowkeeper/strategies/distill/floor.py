"""What a cut by `distill` must leave, and how small that can get."""

from __future__ import annotations

from windowkeeper.elide.choose import FULL_MARKER
from windowkeeper.strategies.distill import tuning
from windowkeeper.window import holds
from windowkeeper.window.pieces import Piece
from windowkeeper.window.policy import Distill
from windowkeeper.window.turns import Turn
from windowkeeper.window.window import Window

GIVE_WAY = ("recent", "last-tool-result", "user-words", "kept-tool")  # holds that the budget beats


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


class Floor:
    def __init__(self, window: Window, policy: Distill, budget: int) -> None:
        self.new = [piece for piece in window.new_results if piece.part.editable]
        # The user's own, so they are shortened only when nothing else helps.
        self.verbatim = {*holds.current_request(window, policy), *holds.kept_tool(window, policy)}
        firm = set(holds.held_turns(window, policy, without=GIVE_WAY)) | _newest_turns(window)
        firm |= self._ending(window, firm, budget)
        words = self._words([turn for turn in window.turns if turn not in firm])
        self._sizes = {turn: self._smallest(turn) for turn in words}
        self._calls = sum(barest(turn) for turn in firm if turn.speaker == "model")
        self.given_up = self._crowded_out(firm, budget)
        self.turns = firm | set(words) - self.given_up
        new = set(self.new)
        # What those turns can still lose: old results and old pictures.
        self.old = [
            piece
            for turn in window.turns
            if turn in self.turns and turn not in self.verbatim
            for piece in turn.pieces
            if piece.part.editable and piece not in new
        ]
        self.size = sum(map(whole, self.turns)) - sum(piece.tokens for piece in self.new)
        self.size -= sum(piece.tokens - least(piece) for piece in self.old)

    def last_to_go(self, tokens: int) -> set[Turn]:
        """The oldest of the remaining words that free this many tokens, or all of them."""
        turns: set[Turn] = set()
        for turn, size in self._sizes.items() if self._calls <= tuning.USUAL_CALL else ():
            if tokens > 0 and turn not in self.given_up:
                turns.add(turn)
                tokens -= size
        return turns

    def _smallest(self, turn: Turn) -> int:
        return whole(turn) if turn in self.verbatim else barest(turn)

    def _ending(self, window: Window, firm: set[Turn], budget: int) -> set[Turn]:
        """The last turn, if it fits: an answer or a host's text goes before the user's words."""
        last = set([turn for turn in window.turns if turn.speaker != "system"][-1:])
        words = {turn for turn in window.turns if turn.speaker == "user"} | self.verbatim
        size = sum(map(self._smallest, firm | words | last))
        is_in_reach = sum(map(barest, firm)) <= budget
        return set() if is_in_reach and size + 2 * FULL_MARKER > budget else last

    def _words(self, turns: list[Turn]) -> list[Turn]:
        """The turns in the user's name, in the order in which they would go."""
        # A host's text may carry standing instructions, but one copy of it is enough.
        hosts = {tuple(p.part.text for p in t.pieces): t for t in turns if t.speaker == "host"}
        return [*hosts.values(), *(t for t in turns if t.speaker == "user" or t in self.verbatim)]

    def _crowded_out(self, firm: set[Turn], budget: int) -> set[Turn]:
        sizes = self._sizes
        said = sum(barest(turn) for turn in firm if turn.speaker != "model")
        size = said + min(self._calls, tuning.USUAL_CALL) + sum(sizes.values())
        given_up: set[Turn] = set()
        if said > budget or size + FULL_MARKER <= budget:
            return given_up  # losing them would not help, or is not needed
        needed = False
        for turn in sizes:
            needed = needed or (turn.speaker != "host" and size + FULL_MARKER > budget)
            if size <= tuning.CROWDED * budget or not (needed or turn.speaker == "host"):
                break
            given_up.add(turn)
            size -= sizes[turn]
        return given_up


def _newest_turns(window: Window) -> set[Turn]:
    new = set(window.new_results)
    return {turn for turn in window.turns if not new.isdisjoint(turn.results)}
