"""The table that `windowkeeper records` prints."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from windowkeeper import WindowRecord
from windowkeeper_mcp.cli.fitting import cut, fitted_widths
from windowkeeper_mcp.cli.output import print_table, table_cell

LEAST = {"why": 30, "dropped": 10, "shortened": 10}  # cells
GIVING_WAY = ("strategy", "shortened", "dropped", "after call", "tokens")  # in this order


def print_records(
    records: Sequence[WindowRecord], ids: Mapping[str, str], width: int | None
) -> None:
    """`ids` has what to show for each conversation. With none, that column is left out."""
    facts: dict[str, Sequence[object]] = {
        "id": [str(one.id) for one in records],
        "conversation": [ids.get(one.conversation) for one in records],
        "after call": [str(one.iteration) for one in records],
        "strategy": [one.strategy for one in records],
        "tokens": [f"{one.tokens_before:,} -> {one.tokens_after:,}" for one in records],
        "why": [one.reason for one in records],
        "dropped": [", ".join(one.dropped_observations) for one in records],
        "shortened": [", ".join(one.elided_observations) for one in records],
    }
    columns = {name: list(map(table_cell, values)) for name, values in facts.items()}
    widths = fitted_widths(columns, width, LEAST, GIVING_WAY)
    shown = [[cut(cell, size) for cell in columns[name]] for name, size in widths.items()]
    print_table(list(widths), zip(*shown, strict=True))
