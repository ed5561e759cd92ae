"""Bars of phases, drawn with characters: an arm's mean trial, and one trial's waterfall."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from rich.cells import cell_len
from rich.text import Text

from threeclocks.analysis import units
from threeclocks.report.document import PhaseChart, Waterfall
from threeclocks.report.formats.terminal.writer import TerminalWriter
from threeclocks.report.phases import PHASE_STYLES
from threeclocks.report.strings import one_line

if TYPE_CHECKING:
    from threeclocks.analysis.trial.results import WaterfallStep

_TOTAL_WIDTH = 12  # for the gap before a bar, and the total after it
_NAME_WIDTH = 31
_NOTE_WIDTH = 16
_SECONDS_WIDTH = 7


def write_bars(writer: TerminalWriter, chart: PhaseChart) -> None:
    labels = [one_line(bar.label) for bar in chart.bars]
    label_width = min(max(map(cell_len, labels)), writer.width // 3)
    longest_s = max(bar.total_s for bar in chart.bars)
    cells_per_s = (writer.width - label_width - _TOTAL_WIDTH) / longest_s if longest_s else 0
    drawn: set[str] = set()
    for label, bar in zip(labels, chart.bars, strict=True):
        if cell_len(label) > label_width:
            writer.paragraph(label)
            label = ""
        # Each phase's end is rounded, not its length, so that the errors do not add up.
        cells: list[str] = []
        end_s = 0.0
        for part in bar.parts:
            end_s += part.seconds
            while len(cells) < round(end_s * cells_per_s):
                cells.append(part.phase)
        drawn.update(cells)
        padding = " " * (label_width - cell_len(label) + 2)
        writer.line(label, padding, _glyphs(cells), f" {bar.total_text}")
    legend = {phase: "" for phase in chart.phases if phase in drawn}
    _write_legend(writer, legend, indent=label_width + 2)


def write_waterfall(writer: TerminalWriter, waterfall: Waterfall) -> None:
    bar_width = writer.width - (_NAME_WIDTH + 1 + _NOTE_WIDTH + _SECONDS_WIDTH + 2)
    total_s = max(step.start_s + step.seconds for step in waterfall.steps)
    for step in waterfall.steps:
        writer.line(
            _fitted("  " * step.depth + step.name, _NAME_WIDTH),
            " ",
            _fitted(step.note or "", _NOTE_WIDTH, "dim"),
            f"{units.number(step.seconds, 3):>{_SECONDS_WIDTH}}  ",
            _glyphs(_phase_of_each_cell(step, total_s, bar_width)),
        )
    _write_legend(writer, waterfall.legend, indent=0)


def _phase_of_each_cell(step: "WaterfallStep", total_s: float, width: int) -> list[str | None]:
    """A cell shows the phase that fills most of it. The briefest step still gets one cell."""

    def cell_at(time_s: float) -> int:
        if total_s <= 0:
            return 0
        return min(max(int(time_s / total_s * width), 0), width - 1)

    cells: list[defaultdict[str | None, float]] = [defaultdict(float) for _ in range(width)]
    for phase, from_s, to_s in step.segments:
        for index in range(cell_at(from_s), cell_at(to_s) + 1):
            cell_from_s = index * total_s / width
            cell_to_s = (index + 1) * total_s / width
            cells[index][phase] += min(to_s, cell_to_s) - max(from_s, cell_from_s)
    return [max(seconds, key=seconds.__getitem__, default=None) for seconds in cells]


def _write_legend(writer: TerminalWriter, figures: Mapping[str, str], indent: int) -> None:
    """Each phase's glyph and name, and then its entry in `figures`."""
    line = Text(" " * indent)
    for phase, figure in figures.items():
        entry = Text.assemble(_glyphs([phase, phase]), f" {phase} {figure}".rstrip())
        if line.cell_len + entry.cell_len > writer.width:
            writer.line(line)
            line = Text(" " * indent)
        line.append_text(entry).append("   ")
    writer.line(line)


def _glyphs(phases: Sequence[str | None]) -> Text:
    """A bar with one cell for each of `phases`. None is a blank cell."""
    bar = Text()
    for phase, cells in groupby(phases):
        length = len(list(cells))
        if style := PHASE_STYLES.get(phase or ""):
            bar.append(style.glyph * length, style.colour)
        else:
            bar.append(" " * length)
    return bar


def _fitted(text: str, width: int, style: str = "") -> Text:
    line = Text(one_line(text), style)
    line.truncate(width, overflow="ellipsis", pad=True)
    return line
