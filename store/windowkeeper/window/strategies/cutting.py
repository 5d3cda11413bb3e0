"""One deep cut: what must stay, how much of the new results fits, and what room the past gets."""

from __future__ import annotations

from windowkeeper.elide.choose import FULL_MARKER
from windowkeeper.window import holds
from windowkeeper.window.pieces import Edit, Piece
from windowkeeper.window.policy import Distill
from windowkeeper.window.revision import Revision, revise
from windowkeeper.window.strategies.arrival import arrival_edits
from windowkeeper.window.strategies.spending import Spender
from windowkeeper.window.turns import Turn
from windowkeeper.window.window import Window

LOW_WATER = 0.35  # of the room that the holds and the new results leave
ANSWER_SHARE = 0.5  # of that room; beyond it, the oldest answers go
NEW_SHARE = 0.7  # of the room, for new results that cannot be shown whole
NOTICE_SHARE = 0.04
NOTICE = 50  # tokens set aside for one notice
USUAL_CALL = (
    500  # tokens; a larger call passes in a step, and is no reason to lose the user's words
)
CROWDED = 0.75  # of the budget: what the user's words are cut to, once they must be
PREFERENCES = ("recent", "last-tool-result", "user-words", "kept-tool")


class Cut:
    def __init__(self, window: Window, policy: Distill, budget: int, focus: str) -> None:
        self.window, self.policy, self.budget = window, policy, budget
        self.new = [piece for piece in window.new_results if piece.part.editable]
        self.firm = set(holds.held_turns(window, policy, without=PREFERENCES))
        self.firm |= self._newest_turns()
        self.spender = Spender(window, policy, focus)
        self.folded = arrival_edits(window, against_earlier=False)

    def make(self) -> Revision:
        words, given_up = self._words()
        fixed = self.firm | words
        # What a turn that must stay can still lose: its old results and pictures.
        request = holds.current_request(self.window, self.policy)
        exempt = {*request, *holds.kept_tool(self.window, self.policy)}
        past = [
            p for t in fixed - exempt for p in t.pieces if p.part.editable and p not in self.new
        ]
        floor = sum(map(_whole, fixed)) - sum(p.tokens for p in [*past, *self.new])
        floor += sum(map(self.spender.least, past))
        slack = 0
        while True:
            revision, spent = self._spend(fixed, given_up, past, self.budget - floor - slack)
            excess = revision.after.size - self.budget
            if excess <= 0:
                return revision
            if not spent:
                return self._last_resort(fixed, exempt, revision)
            slack += max(excess + 4, slack // 2)

    def _spend(
        self, fixed: set[Turn], given_up: set[Turn], past: list[Piece], room: int
    ) -> tuple[Revision, bool]:
        """A cut that should leave `room` unspent or not, and whether it had anything to spend."""
        spare = room > 0
        edits = dict(self.folded)
        wanted = sum(edits[p.number].tokens if p.number in edits else p.tokens for p in self.new)
        if wanted > room:
            wanted = int(NEW_SHARE * room)
            edits = self.spender.excerpt_new(self.new, wanted)
        room = max(0, room - wanted - NOTICE)
        answers = self._answers(fixed, given_up, int(ANSWER_SHARE * room))
        room -= sum(map(_whole, answers))
        passed_over = set(holds.answers(self.window)) | given_up
        candidates = [
            turn
            for turn in self.window.turns
            if turn not in fixed and turn not in passed_over and turn.speaker == "model"
        ]
        staying = fixed | answers
        kept, old = self.spender.excerpt_old(
            staying, edits, past, candidates, int(LOW_WATER * room)
        )
        drop = set(self.window.turns) - staying - kept
        notices = int(NOTICE_SHARE * room)
        return revise(self.window, self.policy, drop, self._reusing(edits | old), notices), spare

    def _last_resort(self, fixed: set[Turn], exempt: set[Turn], barest: Revision) -> Revision:
        """Shorter notices, then bare markers wherever possible, if that meets the budget."""
        drop, edits = set(self.window.turns) - fixed, dict(barest.after.edits)
        whole = {n: e for n, e in edits.items() if self.window.by_number[n] not in self.new}
        whole |= self.folded
        kept = [p for turn in exempt for p in turn.results if p.part.editable]
        bare = edits | self.spender.excerpt_new(kept, 0)
        for attempt in (whole, edits, bare):
            revision = revise(self.window, self.policy, drop, self._reusing(attempt), 0, terse=True)
            if revision.after.size <= self.budget:
                return revision
        # The budget is out of reach, so hiding the new results would only blind the model.
        room = max(self.budget // 4, USUAL_CALL)
        if sum(piece.tokens for piece in self.new) > room:
            whole |= self.spender.excerpt_new(self.new, room)
        return revise(self.window, self.policy, drop, self._reusing(whole), 0)

    def _newest_turns(self) -> set[Turn]:
        new = set(self.window.new_results)
        last = [turn for turn in self.window.turns if turn.speaker != "system"][-1:]
        return {*last, *(turn for turn in self.window.turns if not new.isdisjoint(turn.results))}

    def _words(self) -> tuple[set[Turn], set[Turn]]:
        """The turns in the user's name that stay, and those that must go for lack of room."""
        loose = [turn for turn in self.window.turns if turn not in self.firm]
        # A host's text may carry standing instructions, but one copy of it is enough.
        hosts = {tuple(p.part.text for p in t.pieces): t for t in loose if t.speaker == "host"}
        kept_tools = holds.kept_tool(self.window, self.policy)
        words = [*hosts.values(), *(t for t in loose if t.speaker == "user" or t in kept_tools)]
        steps = sum(self._least(turn) for turn in self.firm if turn.speaker == "model")
        firm = sum(self._least(turn) for turn in self.firm if turn.speaker != "model")
        size = firm + min(steps, USUAL_CALL) + sum(self._least(turn, kept_tools) for turn in words)
        if size + FULL_MARKER <= self.budget or firm > self.budget:
            return set(words), set()
        given_up: set[Turn] = set()
        for turn in words:
            is_last_resort = turn.speaker != "host" and not any(
                t.speaker != "host" for t in given_up
            )
            if size <= CROWDED * self.budget or (
                is_last_resort and size + FULL_MARKER <= self.budget
            ):
                break
            given_up.add(turn)
            size -= self._least(turn, kept_tools)
        return set(words) - given_up, given_up

    def _answers(self, fixed: set[Turn], given_up: set[Turn], room: int) -> set[Turn]:
        """The newest answers that fit."""
        kept = set()
        for answer, request in reversed(holds.answers(self.window).items()):
            if answer in fixed or request in given_up:
                continue
            room -= _whole(answer)
            if room < 0:
                break
            kept.add(answer)
        return kept

    def _least(self, turn: Turn, whole: list[Turn] | None = None) -> int:
        if whole and turn in whole:
            return _whole(turn)
        return turn.overhead + sum(map(self.spender.least, turn.pieces))

    def _reusing(self, edits: dict[int, Edit]) -> dict[int, Edit]:
        """Keeps the stored edit where the new one says the same, so that it is no change."""
        stored = self.window.edits
        return {
            number: old if (old := stored.get(number)) and old.text == edit.text else edit
            for number, edit in edits.items()
        }


def _whole(turn: Turn) -> int:
    return turn.overhead + sum(piece.tokens for piece in turn.pieces)
