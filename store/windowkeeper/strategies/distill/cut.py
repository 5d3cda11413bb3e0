"""One cut by `distill`: how its room is shared between the new results, answers and the past.

An edit re-bills all that follows it. So a cut leaves alone what earlier cuts chose, which the
provider has cached, and distils only what came since. When those choices have filled most of the
room, a deep cut chooses afresh from the originals of every turn in the window.
"""

from __future__ import annotations

from windowkeeper.strategies.arrival import arrival_edits
from windowkeeper.strategies.distill import tuning
from windowkeeper.strategies.distill.floor import Floor, least, whole
from windowkeeper.strategies.distill.spender import Spender
from windowkeeper.window import holds
from windowkeeper.window.pieces import Edit
from windowkeeper.window.policy import Distill
from windowkeeper.window.revision import Revision, revise
from windowkeeper.window.turns import Turn
from windowkeeper.window.window import Window


class Cut:
    def __init__(self, window: Window, policy: Distill, budget: int, focus: str) -> None:
        self.window, self.budget = window, budget
        self.floor = Floor(window, policy, budget - window.preamble.tokens)
        self.room = budget - window.preamble.tokens - self.floor.size
        is_gentle = not window.cut_at and window.iteration >= tuning.SLOW_FILL
        self.low_water, thrift = (
            (tuning.GENTLE_LOW_WATER, tuning.GENTLE_THRIFT) if is_gentle else (tuning.LOW_WATER, 1)
        )
        self.spender = Spender(window, policy, focus, self.room, thrift)
        self.most_originals = max(tuning.FEWEST_ORIGINALS, tuning.MOST_ORIGINALS * budget)
        self.answers = holds.answers(window)
        self.folded = arrival_edits(window, against_earlier=False)

    def make(self, deep: bool) -> Revision:
        room = self.room
        if not deep and (revision := self._shallow(room)):
            return revision
        slack = 0  # for what the estimates of markers miss
        while True:
            revision = self._deep(room - slack)
            excess = revision.after.size - self.budget
            if excess <= 0:
                return revision
            if slack >= room:
                return self._last_resort(dict(revision.after.edits))
            slack += max(excess + 4, slack // 2)

    def _shallow(self, room: int) -> Revision | None:
        window, floor, edge = self.window, self.floor, self.window.cut_at
        if not edge or floor.given_up or self.spender.is_wanted_back(edge):
            return None
        settled = {turn for turn in window.turns if turn.pieces[-1].number < edge}
        pieces = {piece.number for turn in settled for piece in turn.pieces}
        edits = {number: edit for number, edit in window.edits.items() if number in pieces}
        staying = floor.turns | settled | self.answers.keys()
        notices = sum(gap.tokens for gap in window.gaps)
        used = notices + sum(window.size_of(turn.pieces) for turn in staying - floor.turns)
        used += sum(window.tokens_of(p) - least(p) for p in floor.old if p.number in pieces)
        originals = self.most_originals - sum(map(whole, settled))
        if originals < self.most_originals // 4:
            return None
        new, wanted = self._new_results(room)
        if used > tuning.SETTLED * room or used + wanted + 4 * tuning.NOTICE > room:
            return None
        allowance = min(room - used - wanted - tuning.NOTICE, int(tuning.TAIL * (room - used)))
        old = [piece for piece in floor.old if piece.number not in pieces]
        kept, edits = self.spender.excerpt_past(
            staying, edits | new, old, self._loose(staying), allowance, originals
        )
        revision = self._revise(staying | kept, edits, 0, settled=edge)
        return revision if revision.after.size <= self.budget else None

    def _deep(self, room: int) -> Revision:
        edits, wanted = self._new_results(room)
        left = max(0, room - wanted - tuning.NOTICE)
        answers = self._newest_answers(int(tuning.ANSWERS * left))
        left -= sum(map(whole, answers))
        staying, allowance = (
            self.floor.turns | answers,
            min(left, int(self.low_water * (left + wanted))),
        )
        kept, edits = self.spender.excerpt_past(
            staying,
            edits,
            self.floor.old,
            self._loose(staying),
            allowance,
            self.most_originals // 2,
        )
        return self._revise(staying | kept, edits, int(tuning.NOTICES * left))

    def _last_resort(self, barest: dict[int, Edit]) -> Revision:
        """Shorter notices, bare markers, then fewer of the user's words, to meet the budget."""
        floor = self.floor
        new = {piece.number for piece in floor.new}
        shown = {number: edit for number, edit in barest.items() if number not in new} | self.folded
        verbatim = [p for turn in floor.verbatim for p in turn.results if p.part.editable]
        for edits in (shown, barest, barest | self.spender.excerpt_new(verbatim, 0)):
            revision = self._revise(floor.turns, edits, 0, terse=True)
            if revision.after.size <= self.budget:
                return revision
        # The floor is an estimate, and markers with a long path cost more than it allows.
        going = floor.last_to_go(revision.after.size - self.budget + tuning.NOTICE)
        revision = self._revise(floor.turns - going, edits, 0, terse=True)
        if revision.after.size <= self.budget:
            return revision
        # The budget is out of reach, so hiding the new results would only blind the model.
        room = max(self.budget // 4, tuning.USUAL_CALL)
        if sum(piece.tokens for piece in floor.new) > room:
            shown |= self.spender.excerpt_new(floor.new, room)
        return self._revise(floor.turns, shown, 0)

    def _new_results(self, room: int) -> tuple[dict[int, Edit], int]:
        """The edits to the new results, and their tokens: they are whole if they fit."""
        new, folded = self.floor.new, self.folded
        wanted = sum(folded[p.number].tokens if p.number in folded else p.tokens for p in new)
        if wanted <= room:
            return dict(folded), wanted
        past = sum(whole(turn) for turn in self.window.turns if turn not in self.floor.turns)
        wanted = int(min(max(tuning.OVERSIZED[0] * room, room - past), tuning.OVERSIZED[1] * room))
        return self.spender.excerpt_new(new, wanted), wanted

    def _newest_answers(self, room: int) -> set[Turn]:
        kept = set()
        for answer, request in reversed(self.answers.items()):
            if answer in self.floor.turns or request in self.floor.given_up:
                continue
            room -= whole(answer)
            if room < 0:
                break
            kept.add(answer)
        return kept

    def _loose(self, staying: set[Turn]) -> list[Turn]:
        """The model's steps that may stay if they earn their room."""
        decided = staying | self.answers.keys() | self.floor.given_up
        return [t for t in self.window.turns if t.speaker == "model" and t not in decided]

    def _revise(
        self,
        staying: set[Turn],
        edits: dict[int, Edit],
        notice_room: int,
        terse: bool = False,
        settled: int = 0,
    ) -> Revision:
        # Where the stored edit says the same, it stays, so that it counts as no change.
        stored = self.window.edits
        same = {
            n: stored[n] for n, edit in edits.items() if n in stored and stored[n].text == edit.text
        }
        drop = set(self.window.turns) - staying
        return revise(
            self.window, drop, edits | same, notice_room, terse, settled=settled, marks_answers=True
        )
