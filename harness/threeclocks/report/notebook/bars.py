"""Bars of phases, as pictures: each arm's mean trial, and one trial's waterfall."""

from threeclocks.analysis import units
from threeclocks.report.document import PhaseChart, Waterfall
from threeclocks.report.notebook.picture import FAINT_INK, LINE_HEIGHT, WIDTH, Picture, text_width
from threeclocks.report.phases import PHASE_STYLES

_MARGIN = 10
_LONGEST_LABEL = 32
_TOTAL_WIDTH = 70  # for the time after a bar
_BAR_HEIGHT = 14
_INDENT = 10  # for each level of a waterfall


def phase_bars(chart: PhaseChart) -> str:
    picture = Picture()
    labels = [_shortened(bar.label) for bar in chart.bars]
    left = 2 * _MARGIN + max(map(text_width, labels))
    scale = _scale(left, max(bar.total_s for bar in chart.bars))
    y = float(_MARGIN)
    for label, bar in zip(labels, chart.bars, strict=True):
        picture.text(_MARGIN, y + _BAR_HEIGHT / 2, label)
        x = left
        for part in bar.parts:
            picture.box(x, y, part.seconds * scale, _BAR_HEIGHT, PHASE_STYLES[part.phase].colour)
            x += part.seconds * scale
        picture.text(x + 6, y + _BAR_HEIGHT / 2, bar.total_text)
        y += LINE_HEIGHT
    height = picture.legend(y, ((phase, PHASE_STYLES[phase].colour) for phase in chart.phases))
    return picture.as_image(height, "Each arm's mean trial, by phase")


def waterfall(chart: Waterfall) -> str:
    picture = Picture()
    left = 2 * _MARGIN + max(
        step.depth * _INDENT + text_width(_shortened(step.name)) for step in chart.steps
    )
    scale = _scale(left, max(step.start_s + step.seconds for step in chart.steps))
    y = float(_MARGIN)
    for step in chart.steps:
        middle = y + _BAR_HEIGHT / 2
        picture.text(_MARGIN + step.depth * _INDENT, middle, _shortened(step.name))
        start, end = left + step.start_s * scale, left + (step.start_s + step.seconds) * scale
        picture.line([(start, middle), (end, middle)], FAINT_INK, 2)
        drawn_to = -1.0
        for phase, from_s, to_s in step.segments:
            from_x, to_x = left + from_s * scale, left + to_s * scale
            # A long trial has far more segments than the picture has pixels.
            if phase in PHASE_STYLES and round(to_x) > round(drawn_to):
                width = max(to_x - from_x, 1)
                picture.box(from_x, y, width, _BAR_HEIGHT, PHASE_STYLES[phase].colour)
                drawn_to = to_x
        picture.text(end + 6, middle, units.seconds(step.seconds))
        y += LINE_HEIGHT
    legend = (
        (f"{phase} {seconds}", PHASE_STYLES[phase].colour)
        for phase, seconds in chart.legend.items()
    )
    return picture.as_image(picture.legend(y, legend), "The trial's steps on one time axis")


def _scale(left: float, longest_s: float) -> float:
    """The width of one second."""
    return (WIDTH - left - _TOTAL_WIDTH) / longest_s if longest_s else 0


def _shortened(label: str) -> str:
    """Long names of arms differ at their ends, so the start is dropped."""
    return label if len(label) <= _LONGEST_LABEL else f"…{label[1 - _LONGEST_LABEL :]}"
