"""Our count, corrected by what the provider reported.

A report covers the system prompt and the tools, in the provider's own tokens, for a window that
may since have been edited. So the estimate starts from the last report and follows our count
from there, at the rate that earlier reports have shown. That rate varies with the text, so it adds
what recent estimates fell short by.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import ceil, floor

SMALLEST_STEP = 40  # of our tokens between two reports; less says little about the rate
PLAUSIBLE_RATES = (0.5, 2.5)  # outside these, the system prompt or the tools changed
DEAREST_TOKENIZER = 1.35  # assumed for growth until the rate is known
DOUBT = 0.1  # of the tokens that no report has counted yet
LEAST_HEADROOM = 0.02  # of the budget
LARGEST_MISS = 0.08  # of a report; beyond it, too, the system prompt or the tools changed


@dataclass(frozen=True, slots=True)
class Calibration:
    ours: int = 0
    reported: int | None = None
    our_steps: float = 0.0
    reported_steps: float = 0.0
    asked: int | None = None  # our count of the prompt that the latest model step answered
    margin: int = 0

    def with_report(self, ours: int, reported: int) -> Calibration:
        miss = reported - (self.estimate(ours) - self.margin)
        is_miss = self.reported is not None and miss <= LARGEST_MISS * reported
        margin = max(int(0.8 * self.margin), miss if is_miss else 0)
        updated = replace(self, ours=ours, reported=reported, margin=margin)
        if self.reported is None or abs(ours - self.ours) < SMALLEST_STEP:
            return updated
        rate = (reported - self.reported) / (ours - self.ours)
        if not PLAUSIBLE_RATES[0] <= rate <= PLAUSIBLE_RATES[1]:
            return updated
        return replace(  # older steps fade, since the model may change
            updated,
            our_steps=0.8 * self.our_steps + abs(ours - self.ours),
            reported_steps=0.8 * self.reported_steps + abs(reported - self.reported),
        )

    def estimate(self, ours: int) -> int:
        if self.reported is None:
            return ours
        change = ours - self.ours
        growth = ceil(round(change * self._rate(change > 0), 6))
        return max(0, self.reported + self.margin + growth)

    def allowance(self, budget: int) -> int:
        """The most of our tokens whose estimate is safely within the budget."""
        if self.reported is None:
            return budget
        change = budget - self.reported - self.margin
        change -= ceil(max(DOUBT * change, LEAST_HEADROOM * budget))
        return self.ours + floor(change / self._rate(change > 0))

    def _rate(self, growing: bool) -> float:
        """Where it is unknown, the rate that errs towards a larger estimate."""
        ceiling = max(PLAUSIBLE_RATES[0], (self.reported or 0) / max(1, self.ours))
        if self.our_steps:
            rate = self.reported_steps / self.our_steps
            return rate if growing else min(rate, ceiling)
        return max(1.0, min(ceiling, DEAREST_TOKENIZER)) if growing else min(1.0, ceiling)
