"""A run's charts as plain data, which scripts/charts.js draws.

A chart has the axes `x` and `y`, and `series`. A series has an `arm` (its index, for its colour and
symbol), a `style` and `points`, and may have a `note` for the legend. A point has `x`, `y` and the
lines of its `tooltip`, and may have a `label` and the ends of its intervals, `x_ends` and `y_ends`.
"""

from collections.abc import Callable, Sequence
from typing import Any

from threeclocks.analysis import units
from threeclocks.analysis.grouping import grouped
from threeclocks.analysis.results import Estimate
from threeclocks.analysis.run import curves
from threeclocks.analysis.run.arm import ArmSummary
from threeclocks.analysis.run.serving.sweep import Level
from threeclocks.analysis.run.summary import Report
from threeclocks.report.views.run import accepted
from threeclocks.report.views.run.accepted import FormatNumber
from threeclocks.report.views.run.arms import label_of
from threeclocks.store.queries.records import TrialRecord

ChartData = dict[str, Any]  # a chart, an axis, a series or a point

_WIDEST_LINEAR_RATIO = 10  # of an axis's highest value to its lowest
_TIME_MARGIN = 1.04  # so that the slowest trial is not at the chart's edge


def chart(x: ChartData, y: ChartData, series: Sequence[ChartData]) -> ChartData | None:
    """A chart of the series that have points, or None if none has."""
    drawn = [one_series for one_series in series if one_series["points"]]
    return {"x": x, "y": y, "series": drawn} if drawn else None


def point(x: float, y: float, *tooltip: str, **more: object) -> ChartData:
    return {"x": x, "y": y, "tooltip": tooltip, **more}


def arm_indexes(report: Report) -> dict[tuple[str, int], int]:
    """The index of each arm in the report, by its name and concurrency."""
    return {(arm.arm, arm.concurrency): index for index, arm in enumerate(report.arms)}


def time_against_cost(report: Report) -> ChartData | None:
    series = []
    for index, arm in enumerate(report.arms):
        if arm_point := _time_and_cost(arm, accepted.starred_label(arm, report)):
            note = f"{accepted.accepted_rate(arm)} accepted"
            if arm.unpriced_calls:
                note += ", cost at least"
            if arm.untimed_trials:
                note += ", time at least"
            series.append({"arm": index, "style": "points", "points": [arm_point], "note": note})
    x = _axis("time per accepted task", [arm.time_per_accepted_s for arm in report.arms])
    y = _axis("cost per accepted task", [arm.cost_per_accepted_usd for arm in report.arms])
    return chart(x | {"suffix": " s"}, y | {"prefix": "$"}, series)


def _time_and_cost(arm: ArmSummary, label: str) -> ChartData | None:
    time, cost, rate = arm.time_per_accepted_s, arm.cost_per_accepted_usd, arm.accepted_rate
    if time.value is None or cost.value is None:
        return None
    return point(
        time.value,
        cost.value,
        label,
        f"{accepted.time_per_accepted(arm)}{_bracketed(time, units.seconds)} per accepted task",
        f"{accepted.cost_per_accepted(arm)}{_bracketed(cost, units.usd)} per accepted task",
        f"{accepted.accepted_rate(arm)}{_bracketed(rate, units.percent)} accepted",
        label=accepted.accepted_rate(arm),
        x_ends=None if time.low is None else (time.low, time.high),
        y_ends=None if cost.low is None else (cost.low, cost.high),
    )


def _bracketed(estimate: Estimate, format_number: FormatNumber) -> str:
    interval = accepted.interval(estimate, format_number)
    return f" ({interval})" if interval else ""


def _axis(title: str, estimates: Sequence[Estimate]) -> ChartData:
    """An axis that is logarithmic where one long interval would press the points into a corner."""
    values = [
        value
        for estimate in estimates
        for value in (estimate.low, estimate.value, estimate.high)
        if value is not None
    ]
    lowest, highest = min(values, default=0), max(values, default=0)
    return {"title": title, "log": lowest > 0 and highest > _WIDEST_LINEAR_RATIO * lowest}


def accepted_by_time(report: Report, trials: Sequence[TrialRecord]) -> ChartData | None:
    """For each arm, the share of its trials that were accepted within each time."""
    if not report.accepted:
        return None
    trials_of = grouped(trials, lambda trial: (trial.arm, trial.concurrency))
    end_s = max(arm.all_task_s.max or 0 for arm in report.arms) * _TIME_MARGIN
    series = []
    for index, arm in enumerate(report.arms):
        if not arm.trials:
            continue
        label = label_of(arm, report)
        steps = [(0.0, 0.0), *curves.accepted_by(trials_of[arm.arm, arm.concurrency])]
        points = [
            point(time_s, share, label, f"{units.percent(share)} within {units.seconds(time_s)}")
            for time_s, share in steps
        ]
        _, final_share = steps[-1]
        points.append(point(end_s, final_share, label, f"{units.percent(final_share)} in all"))
        series.append({"arm": index, "style": "steps", "points": points})
    x = {"title": "time from submission", "suffix": " s"}
    y = {"title": "trials accepted", "share": True}
    return chart(x, y, series)


def time_against_load(report: Report) -> ChartData | None:
    y = {"title": "median task time", "suffix": " s"}
    return _against_load(report, y, lambda level: level.task_s, units.seconds)


def throughput_against_load(report: Report) -> ChartData | None:
    y = {"title": "accepted an hour"}
    return _against_load(report, y, lambda level: level.accepted_per_hour, units.number)


def _against_load(
    report: Report,
    y: ChartData,
    value_of: Callable[[Level], float | None],
    format_number: FormatNumber,
) -> ChartData | None:
    names = [arm.arm for arm in report.arms]
    series = []
    for sweep in report.sweeps:
        points = [
            point(level.concurrency, value, sweep.arm, f"{format_number(value)}, {y['title']}")
            for level in sweep.levels
            if (value := value_of(level)) is not None
        ]
        series.append({"arm": names.index(sweep.arm), "style": "joined", "points": points})
    levels = sorted({level.concurrency for sweep in report.sweeps for level in sweep.levels})
    return chart({"title": "trials at once", "log": True, "ticks": levels}, y, series)
