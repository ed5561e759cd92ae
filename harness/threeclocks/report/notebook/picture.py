"""A small SVG drawing, embedded as an image."""

import base64
import html
from collections.abc import Iterable

from threeclocks.report.strings import one_line

WIDTH = 720
LINE_HEIGHT = 20
INK, FAINT_INK = "#222222", "#dddddd"

_CHARACTER_WIDTH = 6.8  # a generous mean, at this size of font


class Picture:
    """Shapes on a white ground, which reads the same in a light theme and a dark one."""

    def __init__(self) -> None:
        self._shapes: list[str] = []

    def box(self, x: float, y: float, width: float, height: float, colour: str) -> None:
        self._shapes.append(
            f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" '
            f'fill="{colour}"/>'
        )

    def dot(self, x: float, y: float, radius: float, colour: str) -> None:
        self._shapes.append(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius}" fill="{colour}"/>')

    def line(self, points: Iterable[tuple[float, float]], colour: str, width: float = 1) -> None:
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        self._shapes.append(
            f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>'
        )

    def text(self, x: float, y: float, text: str, anchor: str = "start") -> None:
        """`y` is the middle of the line. `anchor` is start, middle or end."""
        # XML allows neither of these two characters, even as an entity.
        text = html.escape(one_line(text).replace("\ufffe", "").replace("\uffff", ""))
        self._shapes.append(
            f'<text x="{x:.1f}" y="{y + 4:.1f}" text-anchor="{anchor}">{text}</text>'
        )

    def legend(self, y: float, entries: Iterable[tuple[str, str]]) -> float:
        """Draws each name beside its colour, from `y` down, and returns where that ends."""
        x = left = 10.0
        for name, colour in entries:
            width = text_width(name) + 28
            if x > left and x + width > WIDTH:
                x, y = left, y + LINE_HEIGHT
            self.box(x, y + 5, 10, 10, colour)
            self.text(x + 14, y + LINE_HEIGHT / 2, name)
            x += width
        return y + LINE_HEIGHT + 4

    def as_image(self, height: float, description: str) -> str:
        """An `img` element. Viewers that remove `svg` elements from a cell still show those."""
        svg = (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height:.0f}" '
            f'viewBox="0 0 {WIDTH} {height:.0f}" font-family="sans-serif" font-size="12" '
            f'fill="{INK}"><rect width="100%" height="100%" fill="white"/>'
            f"{''.join(self._shapes)}</svg>"
        )
        data = base64.b64encode(svg.encode()).decode()
        return f'<img alt="{html.escape(description)}" src="data:image/svg+xml;base64,{data}">'


def text_width(text: str) -> float:
    return len(text) * _CHARACTER_WIDTH
