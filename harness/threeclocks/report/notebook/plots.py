"""The page's charts of points and lines, as pictures. `html/charts.py` describes their data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from threeclocks.report.html.charts import ChartData
from threeclocks.report.notebook.picture import FAINT_INK, WIDTH, Picture

_LEFT, _RIGHT, _TOP, _BOTTOM = 70, WIDTH - 30, 34, 240
_COLOURS = ("#4338b8", "#b85c0a", "#0f8b84", "#8f1d56", "#757a14", "#4d5563")
_MOST_TICKS = 7


@dataclass(frozen=True)
class Plot:
    """A chart with its title. `labels` has a name for each index that its series use."""

    title: str
    note: str
    chart: ChartData
    labels: Sequence[str]


class _Axis:
    """Where values lie between the pixels `start` and `end`."""

    def __init__(self, chart: ChartData, name: str, start: float, end: float) -> None:
        self._settings, self._start, self._end = chart[name], start, end
        points = [point for series in chart["series"] for point in series["points"]]
        values = [v for point in points for v in (point[name], *(point.get(f"{name}_ends") or ()))]
        self._is_log = bool(self._settings.get("log")) and min(values) > 0
        if self._is_log:
            self._low, self._high = min(values) / 1.2, max(values) * 1.2
        else:
            self._low, self._high = 0, 1.05 * max(values) or 1

    def place(self, value: float) -> float:
        if self._is_log:
            share = math.log(value / self._low) / math.log(self._high / self._low)
        else:
            share = value / self._high
        return self._start + share * (self._end - self._start)

    def ticks(self) -> Sequence[float]:
        """Round values: 1, 2 or 5 times a power of ten, or multiples of one such step."""
        if given := self._settings.get("ticks"):
            return [tick for tick in given if self._low <= tick <= self._high]
        if self._is_log:
            inside = [value for value in _round_values(self._low, self._high) if value >= self._low]
            return inside[:: math.ceil(len(inside) / _MOST_TICKS)] if inside else [self._low * 1.2]
        step = next(
            step
            for step in _round_values(self._high / 100, self._high)
            if self._high / step < _MOST_TICKS
        )
        if "countsUpTo" in self._settings:
            return range(1, self._settings["countsUpTo"] + 1, math.ceil(step))
        return [number * step for number in range(int(self._high / step) + 1)]

    def label(self, value: float) -> str:
        if self._settings.get("share"):
            return f"{100 * value:g}%"
        number = f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"
        return f"{self._settings.get('prefix', '')}{number}{self._settings.get('suffix', '')}"


def _round_values(low: float, high: float) -> list[float]:
    powers = range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 1)
    values = [digit * 10.0**power for power in powers for digit in (1, 2, 5)]
    return [value for value in values if value <= high]


def draw(plot: Plot) -> str:
    chart, picture = plot.chart, Picture()
    x, y = _Axis(chart, "x", _LEFT, _RIGHT), _Axis(chart, "y", _BOTTOM, _TOP)
    for tick in x.ticks():
        picture.line([(x.place(tick), _TOP), (x.place(tick), _BOTTOM)], FAINT_INK)
        picture.text(x.place(tick), _BOTTOM + 12, x.label(tick), "middle")
    for tick in y.ticks():
        picture.line([(_LEFT, y.place(tick)), (_RIGHT, y.place(tick))], FAINT_INK)
        picture.text(_LEFT - 6, y.place(tick), y.label(tick), "end")
    picture.text(10, 14, chart["y"]["title"])
    picture.text((_LEFT + _RIGHT) / 2, _BOTTOM + 30, chart["x"]["title"], "middle")

    legend = []
    for series in chart["series"]:
        colour, name = _COLOURS[series["arm"] % len(_COLOURS)], plot.labels[series["arm"]]
        _draw_series(picture, series, x, y, colour)
        if len(chart["series"]) > len(_COLOURS):  # then a colour alone does not say which it is
            last = series["points"][-1]
            picture.text(x.place(last["x"]) - 6, y.place(last["y"]) - 10, name, "end")
        legend.append((f"{name} ({series['note']})" if "note" in series else name, colour))
    return picture.as_image(picture.legend(_BOTTOM + 42, legend), plot.title)


def _draw_series(picture: Picture, series: ChartData, x: _Axis, y: _Axis, colour: str) -> None:
    places = [(x.place(point["x"]), y.place(point["y"])) for point in series["points"]]
    is_joined = series["style"] == "joined"
    if is_joined:
        picture.line(places, colour, 2)
    for point, (at_x, at_y) in zip(series["points"], places, strict=True):
        if ends := point.get("x_ends"):
            picture.line([(x.place(end), at_y) for end in ends], colour)
        if ends := point.get("y_ends"):
            picture.line([(at_x, y.place(end)) for end in ends], colour)
        picture.dot(at_x, at_y, 3 if is_joined else 5, colour)
