"""The geometry of the chart: the window's size at each model call."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass
from math import ceil

from windowkeeper import Explanation, WindowRecord

WIDTH, HEIGHT = 960, 300
LEFT, RIGHT, TOP, BOTTOM = 72, 940, 12, 256


@dataclass(frozen=True)
class Chart:
    lines: dict[str, str]  # each series' points, as SVG spells them
    marks: list[tuple[float, float, WindowRecord]]
    x_ticks: list[tuple[float, int]]
    y_ticks: list[tuple[float, int]]


def chart(explanation: Explanation) -> Chart:
    """The last point is the call still to come, so that the latest record shows too."""
    calls, records = explanation.account.calls, explanation.account.records
    coming = explanation.model_calls + 1
    sent = {call.iteration: call.tokens for call in calls} | {coming: explanation.window_size}
    unmanaged = {call.iteration: call.unmanaged_tokens for call in calls}
    series = {
        "unmanaged": unmanaged | {coming: explanation.account.unmanaged_size},
        "budget": _budgets(explanation, list(sent)),
        "measured": {c.iteration: c.measured_tokens for c in calls if c.measured_tokens},
        "window": sent,
    }
    heights = _ticks(max(value for points in series.values() for value in points.values()))

    def x(iteration: int) -> float:
        return round(LEFT + (RIGHT - LEFT) * (iteration - 1) / max(1, coming - 1), 1)

    def y(tokens: int) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * tokens / heights[-1], 1)

    return Chart(
        {
            name: " ".join(f"{x(call)},{y(tokens)}" for call, tokens in points.items())
            for name, points in series.items()
            if points
        },
        [(x(call), y(sent[call]), r) for r in records if (call := r.iteration + 1) in sent],
        [(x(call), call) for call in sorted({1, *_ticks(coming)[1:]}) if call <= coming],
        [(y(tokens), tokens) for tokens in heights],
    )


def _budgets(explanation: Explanation, calls: list[int]) -> dict[int, int]:
    """Only records say what the budget was, so a call takes that of the next one."""
    if not explanation.policy:
        return {}  # a host's records each have a budget for that one edit
    records = sorted(explanation.account.records, key=lambda record: record.iteration)
    first_calls = [record.iteration + 1 for record in records]
    budgets = [record.budget_tokens for record in records]
    budgets.append(explanation.policy.get("budget_tokens"))
    return {call: size for call in calls if (size := budgets[bisect_left(first_calls, call)])}


def _ticks(highest: int) -> range:
    """A few round numbers, from 0 to at least this."""
    steps = (digit * 10**power for power in range(20) for digit in (1, 2, 5))
    step = next(step for step in steps if highest <= 6 * step)
    return range(0, step * max(1, ceil(highest / step)) + 1, step)
