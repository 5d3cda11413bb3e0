"""Fitting a table to a terminal: some columns are cut short, and some are left out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from rich.cells import cell_len, set_cell_size

GAP = 2  # cells between columns


def fitted_widths(
    columns: Mapping[str, Sequence[str]],
    width: int | None,
    least: Mapping[str, int],
    giving_way: Sequence[str],
) -> dict[str, int]:
    """The width of each column that stays. One that is empty never does.

    Only the columns in `least` may be cut. Those in `giving_way` are left out in that order, until
    the rest fit with so many cells for each that is cut.
    """
    widths = {
        name: max(map(cell_len, [name, *cells])) for name, cells in columns.items() if any(cells)
    }
    if width is None:
        return widths

    def excess(limits: Mapping[str, int]) -> int:
        cells = sum(min(size, limits.get(name, size)) for name, size in widths.items())
        return cells + GAP * (len(widths) - 1) - width

    for name in giving_way:
        if excess(least) > 0:
            widths.pop(name, None)
    floors = least if excess(least) <= 0 else {name: len(name) for name in least}
    if excess(floors) > 0:  # the rows will wrap in any case, so they may as well be readable
        return {name: min(size, least.get(name, size)) for name, size in widths.items()}
    for name in reversed(list(least)):  # the first is cut last
        if name in widths and (spare := widths[name] - floors[name]) > 0:
            widths[name] -= min(spare, max(0, excess({})))
    return widths


def cut(text: str, cells: int) -> str:
    if cell_len(text) <= cells:
        return text
    return set_cell_size(text, max(0, cells - 1)).rstrip() + "…"
