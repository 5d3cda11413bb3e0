"""One cut by `distill`: it spends the room in the order of a model's needs.

An edit re-bills all that follows it. So a shallow cut leaves alone what earlier cuts chose, which
the provider has cached, and distils only the turns since. When those choices have filled most of
the room, a deep cut chooses afresh from the originals of every turn in the window.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from windowkeeper import tuning
from windowkeeper.strategies.arrival import arrival_edits
from windowkeeper.strategies.distill.claims import Claim, needs
from windowkeeper.strategies.distill.files import Files
from windowkeeper.strategies.distill.floor import USUAL_CALL, Floor, barest, least, shortened, whole
from windowkeeper.strategies.distill.spender import Spender
from windowkeeper.window import holds
from windowkeeper.window.pieces import Edit, Piece
from windowkeeper.window.policy import Distill
from windowkeeper.window.revision import Revision, revise
from windowkeeper.window.turns import Turn
from windowkeeper.window.window import Window

NOTICE = 40  # tokens set aside for one
# A cut's time and memory follow the originals behind the window, so those have a limit too.
MOST_ORIGINALS = 6  # budgets
FEWEST_ORIGINALS = 250_000  # tokens that are allowed under any budget


@dataclass
class Choice:
    turns: set[Turn]
    edits: dict[int, Edit]
    decided: set[Piece] = field(default_factory=set)  # sent as `edits` has them, or else whole
    spent: int = 0  # tokens


class Cut:
    def __init__(
        self, window: Window, policy: Distill, budget: int, focus: str, fill: float = 0
    ) -> None:
        self.window, self.budget, self.fill = window, budget, fill
        self.floor = Floor(window, policy, budget - window.preamble.tokens, bool(fill))
        self.room = budget - window.preamble.tokens - self.floor.size
        self.files = Files(window)
        least_worth = 0 if fill else _least_worth(self.room)
        self.spender = Spender(window, policy, focus, self.files, least_worth)
        self.needs = needs(window, self.files)
        self.most_originals = max(FEWEST_ORIGINALS, MOST_ORIGINALS * budget)
        self.folded = arrival_edits(window, against_earlier=False)
        # An answer never stays without its request.
        answers = holds.answers(window).items()
        self.barred = self.floor.given_up | {
            a for a, asked in answers if asked in self.floor.given_up
        }

    def make(self, deep: bool) -> Revision:
        if not deep and (revision := self._shallow()):
            return revision
        slack = 0  # for what the estimates of markers miss
        while True:
            choice = self._deep(self.room - slack)
            revision = self._revise(choice, self._most_notices(self.room - slack))
            excess = revision.after.size - self.budget
            if excess <= 0:
                return revision
            if slack >= self.room:
                return self._last_resort(choice.edits)
            slack += max(excess + 4, slack // 2)

    def _shallow(self) -> Revision | None:
        window, floor, edge, room = self.window, self.floor, self.window.cut_at, self.room
        changes_words = floor.given_up or floor.pastes.items() - window.edits.items()
        if not edge or changes_words or self.spender.is_wanted_back(edge):
            return None
        settled = {turn for turn in window.turns if turn.pieces[-1].number < edge}
        pieces = {piece for turn in settled for piece in turn.pieces}
        edits = {p.number: window.edits[p.number] for p in pieces if p.number in window.edits}
        new, wanted = self._new_results(room)
        choice = Choice(floor.turns | settled, floor.pastes | edits | new, pieces)
        used = sum(gap.tokens for gap in window.gaps)
        used += sum(window.size_of(turn.pieces) for turn in settled - floor.turns)
        used += sum(window.tokens_of(p) - least(p) for p in floor.old if p in pieces)
        originals = self.most_originals - sum(map(whole, settled))
        if used > tuning.FULLEST * room or originals < self.most_originals // 4:
            return None
        # A change must stay in sight for as long as the lines that it replaced do.
        for piece in pieces:
            text = piece.action.added if piece.part.kind == "call" else window.text_of(piece)
            for turn in self.files.outdating(piece, text):
                self._keep(choice, turn)
        left = room - used - wanted - NOTICE
        if not self._claim(choice, int(tuning.FULLEST * room) - used, left):
            return None
        allowance = int(tuning.TAIL * (room - used))
        self._spend(choice, allowance, left, originals)
        revision = self._revise(choice, None)
        return revision if revision.after.size <= self.budget else None

    def _deep(self, room: int) -> Choice:
        new, wanted = self._new_results(room)
        choice = Choice(set(self.floor.turns), self.floor.pastes | new)
        left = max(0, room - wanted - NOTICE)
        water = self.fill or tuning.LOW_WATER
        self._claim(choice, int(tuning.FULLEST * left), left)
        if self.fill:  # no later cut has to pay for it, so the needs have a second helping
            self._claim(choice, int(tuning.FULLEST * left), left, share=1)
        self._spend(choice, int(water * (left + wanted)), left, self.most_originals // 2)
        return choice

    def _claim(self, choice: Choice, room: int, left: int, share: float = 0) -> bool:
        """Meets the needs in order. False if the room ran out before their own shares did."""
        is_met = choice.spent <= min(room, left)
        for usual, claims in self.needs:
            own = int(share * self.room or usual * min(self.room, tuning.USUAL_ROOM))
            own = max(own, tuning.LEAST_NEED)
            for claim in claims:
                if claim.turn in self.barred:
                    continue
                free = min(room, left) - choice.spent
                most = int(tuning.MAJOR_NEED * self.room) if claim is claims[0] else own
                cost = self._meet(choice, claim, min(max(own, most), free))
                if cost is None:
                    is_met = is_met and free >= min(own, barest(claim.turn) + NOTICE)
                else:
                    own -= cost
        return is_met

    def _meet(self, choice: Choice, claim: Claim, room: int) -> int | None:
        """Returns what the claim takes, or None if it does not fit."""
        turn, piece = claim
        is_open = piece is not None and piece not in choice.decided and piece not in self.floor.new
        is_open = is_open and turn not in self.floor.verbatim
        base = barest(turn) + (tuning.SPLIT if turn not in choice.turns else 0)
        if piece is None or not is_open:
            if turn not in choice.turns and base > room:
                return None
            self._keep(choice, turn)
            return base
        spare = room - base + least(piece)
        can_be_cut = piece.part.editable or piece.part.is_plain_text
        if piece.tokens > spare and not (can_be_cut and spare >= tuning.SHORT):
            return None
        self._keep(choice, turn)
        if self.files.outdated(piece):  # the spender leaves out the lines that were replaced
            return base
        tokens = piece.tokens
        if tokens > spare or (can_be_cut and piece.outline.unreadable):
            edit = choice.edits[piece.number] = shortened(self.window, piece, spare)
            tokens = edit.tokens
        choice.decided.add(piece)
        choice.spent += tokens - least(piece)
        return base + tokens - least(piece)

    def _keep(self, choice: Choice, turn: Turn) -> None:
        if turn not in choice.turns:
            choice.turns.add(turn)
            choice.spent += barest(turn) + tuning.SPLIT

    def _spend(self, choice: Choice, allowance: int, left: int, originals: int) -> None:
        """Gives what is left of the allowance to the files in hand, and to what else was seen."""
        room = max(allowance - choice.spent, int(tuning.LEAST_SEEN * self.room))
        room = max(0, min(room, left - choice.spent))
        decided = choice.decided | set(self.floor.new)
        turns = self.window.turns
        open_turns = [t for t in turns if t in choice.turns and t not in self.floor.verbatim]
        old = [p for t in open_turns for p in t.pieces if p.part.editable and p not in decided]
        loose = [t for t in turns if t.speaker == "model" and t not in choice.turns | self.barred]
        kept, choice.edits = self.spender.excerpt_past(
            choice.turns, choice.edits, old, loose, room, originals
        )
        choice.turns |= kept
        self._drop_outdated_changes(choice)

    def _drop_outdated_changes(self, choice: Choice) -> None:
        """An edit would mislead once a later one, which replaced its lines, is out of sight."""
        for call, turn in reversed(self.files.changes.items()):
            may_go = turn not in self.floor.turns and call not in choice.decided
            if may_go and not choice.turns.issuperset(
                self.files.outdating(call, call.action.added)
            ):
                choice.turns.discard(turn)

    def _last_resort(self, barest: dict[int, Edit]) -> Revision:
        """Shorter notices, bare markers, then fewer of the user's words, to meet the budget."""
        floor = self.floor
        new = {piece.number for piece in floor.new}
        shown = {number: edit for number, edit in barest.items() if number not in new} | self.folded
        verbatim = [p for turn in floor.verbatim for p in turn.results if p.part.editable]
        for edits in (shown, barest, barest | self.spender.excerpt_new(verbatim, 0)):
            revision = self._revise(Choice(floor.turns, edits), 1, terse=True)
            if revision.after.size <= self.budget:
                return revision
        # The floor is an estimate, and markers with a long path cost more than it allows.
        going = floor.last_to_go(revision.after.size - self.budget + NOTICE)
        revision = self._revise(Choice(floor.turns - going, edits), 1, terse=True)
        if revision.after.size <= self.budget:
            return revision
        # The budget is out of reach, so hiding the new results would only blind the model.
        room = max(self.budget // 4, USUAL_CALL)
        if sum(piece.tokens for piece in floor.new) > room:
            shown |= self.spender.excerpt_new(floor.new, room)
        return self._revise(Choice(floor.turns, shown), 1)

    def _new_results(self, room: int) -> tuple[dict[int, Edit], int]:
        """The edits to the new results, and their tokens: they are whole if they fit."""
        new, folded = self.floor.new, self.folded
        wanted = sum(folded[p.number].tokens if p.number in folded else p.tokens for p in new)
        if wanted <= room - 2 * NOTICE:
            return dict(folded), wanted
        wanted = int(tuning.OVERSIZED * room)
        return self.spender.excerpt_new(new, wanted), wanted

    def _most_notices(self, room: int) -> int:
        return max(1, int(tuning.NOTICES * room) // NOTICE)

    def _revise(self, choice: Choice, most_notices: int | None, terse: bool = False) -> Revision:
        # Where the stored edit says the same, it stays, so that it counts as no change.
        window, stored = self.window, self.window.edits
        edits = {
            number: stored[number] if number in stored and stored[number].text == e.text else e
            for number, e in choice.edits.items()
        }
        drop = set(window.turns) - choice.turns
        revision = revise(window, drop, edits, most_notices, terse)
        # The calls that leave now can no longer tell a later cut which lines they replaced.
        results = (result for turn in choice.turns for result in turn.results)
        outdated = {r.number: n for r in results if (n := self.files.outdated(r)) is not None}
        return replace(revision, after=replace(revision.after, outdated=outdated))


def _least_worth(room: int) -> float:
    """A small room has little to save by staying empty, and a large one is cut seldom."""
    room = max(1, room)
    return tuning.LEAST_WORTH * min(room / tuning.SMALL_ROOM, 1, tuning.USUAL_ROOM / room)
