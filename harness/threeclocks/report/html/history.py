"""The page of an arm's history: its document, with a chart for each figure."""

from collections.abc import Sequence

from threeclocks.analysis.compare.shift import has_moved
from threeclocks.analysis.history.results import History
from threeclocks.analysis.history.settings import in_words
from threeclocks.report.html import page
from threeclocks.report.html.charts import ChartData, chart, point
from threeclocks.report.strings import to_the_minute
from threeclocks.report.views.history import CLOCKS, COST, RATE, TIME, FollowedFigure, history_view

_MARKS = ("drifted", "changed")
_WITH_INTERVAL = "With each run's own 95% interval. The marks compare task by task."
_SECONDS = {"suffix": " s"}
# Each chart's figure, title, note and vertical axis.
_CHARTS: list[tuple[FollowedFigure, str, str, ChartData]] = [
    (TIME, "Time per accepted task", _WITH_INTERVAL, _SECONDS),
    (COST, "Cost per accepted task", _WITH_INTERVAL, {"prefix": "$"}),
    (RATE, "Accepted rate", _WITH_INTERVAL, {"share": True}),
    (CLOCKS[0], "Time to first output", "Clock 1: the median call.", _SECONDS),
    (CLOCKS[1], "Generation time", "Clock 2: the median call.", _SECONDS),
    (CLOCKS[2], "Task time", "Clock 3: the median accepted trial.", _SECONDS),
]


def history_page(
    history: History, served: page.Served | None = None, arms: Sequence[str] = ()
) -> str:
    """A served page links to the history of each of `arms`."""
    charts = {figure.key: over_runs(history, figure, y) for figure, _, _, y in _CHARTS}
    return page.render(
        "history.html",
        history_view(history),
        {"charts": charts},
        served,
        arms=arms,
        report=None,
        title=f"{history.arm} over its runs",
        labels=labels_of(history),
        charts=charts,
        captions=[(figure.key, title, note) for figure, title, note, _ in _CHARTS],
        command=None,
        conditions=[("Shared tasks", [(str(n), task) for n, task in enumerate(history.tasks, 1)])],
    )


def labels_of(history: History) -> list[str]:
    """The names of a chart's series: the line, and then each of its marks."""
    return [history.arm, "drifted", "moved with the settings"]


def over_runs(history: History, figure: FollowedFigure, y: ChartData) -> ChartData | None:
    """A line through the runs, and a larger symbol where this figure moved."""
    line: list[ChartData] = []
    marked: dict[str, list[ChartData]] = {mark: [] for mark in _MARKS}
    for number, run in enumerate(history.runs, start=1):
        estimate = figure.estimate(run)
        if estimate.value is None:
            continue
        when = f"{to_the_minute(run.started_at)} UTC"
        tooltip = (figure.text(run), run.run, when, *map(in_words, run.changes))
        has_interval = estimate.low is not None and estimate.high is not None
        ends = (estimate.low, estimate.high) if has_interval else None
        line.append(point(number, estimate.value, *tooltip, y_ends=ends))
        if run.mark and has_moved(getattr(run.shift, figure.key)):
            marked[run.mark].append(point(number, estimate.value, *tooltip))
    series: list[ChartData] = [{"arm": 0, "style": "joined", "points": line}]
    for index, mark in enumerate(_MARKS, start=1):
        series.append({"arm": index, "style": "points", "points": marked[mark]})
    x = {"title": "run, the oldest first", "countsUpTo": len(history.runs)}
    return chart(x, {"title": figure.title, **y}, series)
