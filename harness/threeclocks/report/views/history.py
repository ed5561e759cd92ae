"""An arm over its runs, as `history` prints it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from threeclocks.analysis import units
from threeclocks.analysis.history.results import History, HistoryPoint
from threeclocks.analysis.history.settings import in_words
from threeclocks.analysis.results import Estimate
from threeclocks.places import DEFAULT_DB
from threeclocks.report.document import (
    NOTHING,
    Answer,
    Block,
    Column,
    CsvRows,
    Document,
    Heading,
    NextCommand,
    Table,
    Warnings,
)
from threeclocks.report.strings import to_the_minute
from threeclocks.report.views.common import csv_of_arms, next_command, with_rows
from threeclocks.report.views.run.accepted import (
    accepted_rate,
    cost_per_accepted,
    time_per_accepted,
)
from threeclocks.text import count

_BAR_CELLS = 44
_Numbered = tuple[int, HistoryPoint]


@dataclass(frozen=True)
class FollowedFigure:
    """One figure of a history, for its table and for its chart."""

    key: str  # its field in a `Shift`
    title: str
    estimate: Callable[[HistoryPoint], Estimate]
    text: Callable[[HistoryPoint], str]


def _median(key: str, field: str, title: str) -> FollowedFigure:
    def estimate(point: HistoryPoint) -> Estimate:
        return Estimate(getattr(point, field).p50)

    def text(point: HistoryPoint) -> str:
        if field == "task_s" and not point.accepted:
            return NOTHING
        return units.seconds(estimate(point).value)

    return FollowedFigure(key, title, estimate, text)


TIME = FollowedFigure(
    "time_per_accepted_ratio", "time", lambda point: point.time_per_accepted_s, time_per_accepted
)
COST = FollowedFigure(
    "cost_per_accepted_ratio", "cost", lambda point: point.cost_per_accepted_usd, cost_per_accepted
)
RATE = FollowedFigure(
    "accepted_rate_diff", "rate", lambda point: point.accepted_rate, accepted_rate
)
CLOCKS = (
    _median("first_output_ratio", "first_output_s", "first output"),
    _median("generation_ratio", "generation_s", "generation"),
    _median("task_ratio", "task_s", "task"),
)


def history_view(history: History, db: Path = DEFAULT_DB) -> Document:
    """`db` is only for the command that it suggests."""
    points = list(enumerate(history.runs, start=1))
    subtitle = f"{count(len(points), 'run')} on {count(len(history.tasks), 'shared task')}"
    blocks: list[Block] = [
        Heading([history.arm, "history"], subtitle, history.simulated),
        Answer(history.answer),
        _bars(points),
        _figures(points),
        *with_rows([_changes(points)]),
        Warnings(history.warnings),
        _next(history, db),
    ]
    return Document(blocks, json_value=history.to_dict, csv_rows=lambda: _csv_rows(history))


def _number_column() -> Column[_Numbered]:
    return Column("#", lambda row: str(row[0]), is_quiet=True)


def _figure_column(figure: FollowedFigure, group: str) -> Column[_Numbered]:
    return Column(figure.title, lambda row: figure.text(row[1]), group)


def _bars(points: list[_Numbered]) -> Table[_Numbered]:
    """The chart, in characters. The HTML page draws its own."""
    longest_s = max(point.time_per_accepted_s.value or 0 for _, point in points)

    def bar(row: _Numbered) -> str:
        time_s = row[1].time_per_accepted_s.value
        return "█" * max(round(_BAR_CELLS * time_s / longest_s), 1) if time_s else ""

    def mark(row: _Numbered) -> str:
        return f"◀ {row[1].mark}" if row[1].mark else ""

    columns: list[Column[_Numbered]] = [
        _number_column(),
        Column("started (UTC)", lambda row: to_the_minute(row[1].started_at), is_text=True),
        Column("", bar, is_text=True, wraps=False),
        _figure_column(TIME, ""),
        Column("", mark, is_text=True, wraps=False),
    ]
    return Table(columns, points, "Time per accepted task", "the oldest run first", key="bars")


def _figures(points: list[_Numbered]) -> Table[_Numbered]:
    columns: list[Column[_Numbered]] = [
        _number_column(),
        Column("run", lambda row: row[1].run, is_text=True, wraps=False),
        Column("trials", lambda row: f"{row[1].accepted:,}/{row[1].trials:,}", "accepted"),
        _figure_column(RATE, "accepted"),
        *(_figure_column(figure, "per accepted task") for figure in (TIME, COST)),
        *(_figure_column(figure, "median clocks") for figure in CLOCKS),
    ]
    note = "on the shared tasks; first output and generation are for a call"
    return Table(columns, points, "Runs", note)


def _changes(points: list[_Numbered]) -> Table[_Numbered]:
    def moved(row: _Numbered) -> str:
        shift = row[1].shift
        assert shift
        return ", ".join(shift.moved) or ("none shown" if shift.can_tell else "too few trials")

    def changed(row: _Numbered) -> str:
        return "; ".join(map(in_words, row[1].changes)) or "nothing"

    columns: list[Column[_Numbered]] = [
        _number_column(),
        Column("what changed", changed, is_text=True),
        Column("figures that moved", moved, is_text=True),
    ]
    notable = [(number, point) for number, point in points if point.changes or point.mark]
    note = "against the run before; about one step in twenty is marked by chance"
    return Table(columns, notable, "Changes", note)


def _next(history: History, db: Path) -> NextCommand:
    runs = history.runs
    if len(runs) == 1:
        return next_command("report", runs[0].run, db=db)
    marked = [index for index, point in enumerate(runs) if point.mark]
    before, after = (runs[marked[-1] - 1], runs[marked[-1]]) if marked else (runs[0], runs[-1])
    sides = (f"{point.run}:{history.arm}" for point in (before, after))
    return next_command("compare", *sides, db=db, why="what moved")


def _csv_rows(history: History) -> CsvRows:
    """A row for each run."""
    records = []
    for point in history.runs:
        record = point.to_dict()
        del record["shift"]
        record["changes"] = "; ".join(map(in_words, point.changes))
        record["moved"] = ", ".join(point.shift.moved) if point.shift else ""
        records.append(record)
    return csv_of_arms({"arm": history.arm}, records, {"warnings": " ".join(history.warnings)})
