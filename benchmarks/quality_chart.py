"""Blind calls against the bill, as an SVG with a panel for each room."""

from __future__ import annotations

from collections.abc import Iterator
from html import escape

Points = dict[str, tuple[float, float]]  # each manager's bill and blind calls, in percent
Box = tuple[float, float, float, float]

WIDTH, HEIGHT = 440, 340  # of a panel
LEFT, RIGHT, TOP, BOTTOM = 55, 415, 40, 285  # its axes
LETTER, LINE = 7, 13  # the room that a label's letter takes
INK, GRID, OURS = "#444", "#e3e3e3", "#0b62d6"


def chart(panels: dict[str, Points]) -> str:
    points = [point for panel in panels.values() for point in panel.values()]
    bills = range(0, int(max(100, *(bill for bill, _ in points))) + 51, 50)
    blinds = range(0, int(max(blind for _, blind in points)) + 6, 5)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH * len(panels)} {HEIGHT}"'
        ' font-family="sans-serif" font-size="12">',
        "<title>Blind calls against the bill. Lower and further left is better.</title>",
        '<rect width="100%" height="100%" fill="white"/>',
    ]
    for index, (title, panel) in enumerate(panels.items()):
        drawn = _panel(title, panel, bills, blinds)
        lines += [f'<g transform="translate({index * WIDTH})">', *drawn, "</g>"]
    return "\n".join([*lines, "</svg>\n"])


def _panel(title: str, points: Points, bills: range, blinds: range) -> Iterator[str]:
    def place(bill: float, blind: float) -> tuple[float, float]:
        x = LEFT + (RIGHT - LEFT) * bill / bills[-1]
        return round(x, 1), round(BOTTOM - (BOTTOM - TOP) * blind / blinds[-1], 1)

    middle = (LEFT + RIGHT) / 2
    yield _text(middle, 22, title, 'text-anchor="middle" font-weight="bold"')
    yield _text(middle, BOTTOM + 40, "bill, % of sending everything", 'text-anchor="middle"')
    upright = 'text-anchor="middle" transform="rotate(-90)"'
    yield _text(-(TOP + BOTTOM) / 2, 20, "blind calls, %", upright)
    for bill in bills:
        x, _ = place(bill, 0)
        yield f'<path d="M{x} {TOP}V{BOTTOM}" stroke="{"#999" if bill == 100 else GRID}"/>'
        yield _text(x, BOTTOM + 18, str(bill), 'text-anchor="middle"')
    for blind in blinds:
        _, y = place(0, blind)
        yield f'<path d="M{LEFT} {y}H{RIGHT}" stroke="{GRID}"/>'
        yield _text(LEFT - 8, y + 4, str(blind), 'text-anchor="end"')
    dots = {name: place(*point) for name, point in points.items()}
    taken: list[Box] = [(x - 4, y - 4, x + 4, y + 4) for x, y in dots.values()]
    for name, (x, y) in dots.items():
        colour = OURS if name == "windowkeeper" else INK
        taken.append(box := _free_box(x, y, LETTER * len(name), taken))
        yield f'<circle cx="{x}" cy="{y}" r="4" fill="{colour}"/>'
        yield _text((box[0] + box[2]) / 2, box[3] - 2, name, 'text-anchor="middle"', colour)


def _free_box(x: float, y: float, width: float, taken: list[Box]) -> Box:
    """A place for a label, beside, above or below its dot, where it covers least."""
    corners = [(x + 6, y - LINE / 2), (x - 6 - width, y - LINE / 2)]
    corners += [(x - width * side, y + up) for side in (0.5, 0, 1) for up in (-6 - LINE, 6)]
    boxes = [(left, top, left + width, top + LINE) for left, top in corners]

    def covered(a: Box) -> int:
        hits = (a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3] for b in taken)
        return sum(hits) + (a[2] > WIDTH)

    return min(boxes, key=covered)


def _text(x: float, y: float, text: str, style: str, colour: str = INK) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" fill="{colour}" {style}>{escape(text)}</text>'
