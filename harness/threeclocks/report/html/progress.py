"""What `view` adds to a run's page: how far the run is, and its intervals as trials came in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from threeclocks.analysis import units
from threeclocks.analysis.compare.pairs import Comparison
from threeclocks.analysis.decide import wording
from threeclocks.analysis.decide.looks import confidence_text
from threeclocks.analysis.decide.narrowing import Interim, narrowing
from threeclocks.analysis.results import Estimate
from threeclocks.analysis.run.summary import Report
from threeclocks.report.document import Column, Table
from threeclocks.report.html.charts import ChartData, arm_indexes, chart, point
from threeclocks.spans.conditions import Conditions
from threeclocks.store.queries.records import RunData, TrialRecord
from threeclocks.store.queries.unfinished import UnfinishedTrial
from threeclocks.text import count

_LATEST_TRIALS = 8
# The first intervals can be wide enough to press all the later ones flat, so the axis cuts them.
_WIDEST_RATIO = 4


@dataclass(frozen=True)
class Gauge:
    """How much of something is used. With no `share`, there is no limit or no figure to draw."""

    name: str
    figure: str
    limit: str
    share: float | None
    note: str = ""


@dataclass(frozen=True)
class RunProgress:
    gauges: Sequence[Gauge]  # none once the run is complete
    caution: str | None  # that the figures are provisional
    latest: Table[Any] | None
    charts: dict[str, ChartData | None]
    chart_notes: dict[str, str]


def run_progress(
    report: Report, data: RunData, unfinished: Sequence[UnfinishedTrial], estimated_usd: float
) -> RunProgress:
    """`estimated_usd` is what the budget was charged for the calls of unknown cost."""
    conditions, is_live = data.run.conditions, report.status == "running"
    gauges = []
    if report.status != "complete":
        gauges = [_trials_gauge(report, conditions, unfinished)]
        gauges.append(_spend_gauge(report, conditions.budget_usd, estimated_usd))
    return RunProgress(
        gauges=gauges,
        caution=_caution(report, conditions) if is_live else None,
        latest=_latest_table(report, data.trials) if is_live and data.trials else None,
        charts=_charts(report, data) if report.comparisons else {},
        chart_notes=_chart_notes(report.comparisons[0]) if report.comparisons else {},
    )


def _trials_gauge(
    report: Report, conditions: Conditions, unfinished: Sequence[UnfinishedTrial]
) -> Gauge:
    running = sum(trial.is_running for trial in unfinished)
    note = f"{running:,} more running" if running else ""
    if not report.planned_trials:
        return Gauge("Trials done", f"{report.trials:,}", "", None, note)
    limit = f"of {'at most ' if conditions.looks else ''}{report.planned_trials:,}"
    share = report.trials / report.planned_trials
    return Gauge("Trials done", f"{report.trials:,}", limit, share, note)


def _spend_gauge(report: Report, budget_usd: float | None, estimated_usd: float) -> Gauge:
    spent = units.cost(report.cost_usd, report.unpriced_calls)
    if not budget_usd:
        return Gauge("Spent", spent, "", None, "The run has no budget.")
    note = ""
    if estimated_usd:
        note = f"The bar adds an estimated {units.usd(estimated_usd)} for calls of unknown cost."
    share = ((report.cost_usd or 0) + estimated_usd) / budget_usd
    return Gauge("Spent", spent, f"of a budget of {units.usd(budget_usd)}", share, note)


def _caution(report: Report, conditions: Conditions) -> str:
    sentence = "The figures on this page are provisional."
    if not report.comparisons:
        return sentence
    if conditions.looks:
        repeats = ", ".join(map(str, conditions.looks))
        when = f"only at its planned looks (after repeat {repeats}), and stops by itself"
    else:
        when = "once, at its end"
    return (
        f"{sentence} The run decides {when}. An interval that you watch will at times clear its "
        "line by chance, so do not stop the run because one does."
    )


def _latest_table(report: Report, trials: Sequence[TrialRecord]) -> Table[TrialRecord]:
    def ended_at(trial: TrialRecord) -> datetime:
        return (trial.started_at or datetime.min) + timedelta(seconds=trial.task_s + trial.held_s)

    levels = {arm.concurrency for arm in report.arms}
    columns: list[Column[TrialRecord]] = [
        Column("trial", lambda trial: trial.trial_id, is_text=True, is_trial_id=True),
        Column("task", lambda trial: trial.task, is_text=True),
        Column(
            "arm", lambda trial: units.arm_label(trial.arm, trial.concurrency, levels), is_text=True
        ),
        Column("outcome", lambda trial: trial.outcome or "no verdict", is_text=True),
        Column("ended (UTC)", lambda trial: f"{ended_at(trial):%H:%M:%S}"),
        Column("time", lambda trial: units.seconds(trial.task_s)),
        Column("cost", lambda trial: units.cost(trial.cost_usd, trial.unpriced_calls)),
    ]
    latest = sorted(trials, key=ended_at, reverse=True)[:_LATEST_TRIALS]
    return Table(columns, latest, "Just ended", "the latest first")


def _charts(report: Report, data: RunData) -> dict[str, ChartData | None]:
    indexes = arm_indexes(report)
    ratios, rate_diffs = [], []
    for comparison in report.comparisons:
        level = comparison.concurrency or 1
        interims = narrowing(data, comparison.base, comparison.candidate, level)
        arm = indexes[comparison.candidate, level]
        label = units.arm_labels(report.arms)[arm]
        ratios.append(_series(arm, label, interims, _ratio))
        rate_diffs.append(_series(arm, label, interims, _rate_diff))
    decision = report.comparisons[0].decision
    x = {"title": "trials of the candidate and the base"}
    ratio_y = {"title": "against the base", "suffix": "×", "log": True, **_ratio_axis(ratios)}
    ratio_chart = chart(x, ratio_y, ratios)
    if ratio_chart:
        ratio_chart["levels"] = [{"y": 1, "text": "no difference", "anchor": "bottom"}]
    rate_chart = chart(x, {"title": "percentage points against the base"}, rate_diffs)
    if rate_chart:
        level_y = -100 * decision.rate_loss
        rate_chart["levels"] = [{"y": level_y, "text": "the most to give up", "anchor": "top"}]
    return {"ratio": ratio_chart, "rate": rate_chart}


def _ratio(interim: Interim) -> tuple[Estimate, str]:
    """The figure to draw, and its text. A logarithmic axis has no place for a ratio of 0."""
    ratio = interim.ratio
    drawn = Estimate(ratio.value or None, ratio.low or None, ratio.high or None)
    return drawn, wording.ratio_text(ratio)


def _rate_diff(interim: Interim) -> tuple[Estimate, str]:
    diff = interim.rate_diff
    ends = (diff.value, diff.low, diff.high)
    drawn = Estimate(*(None if share is None else 100 * share for share in ends))
    text = f"{wording.points(diff.value or 0)} points"
    interval = wording.points_interval(diff)
    return drawn, f"{text} ({interval})" if interval else text


def _series(
    arm: int,
    label: str,
    interims: Sequence[Interim],
    figure_of: Callable[[Interim], tuple[Estimate, str]],
) -> ChartData:
    points, note = [], ""
    for interim in interims:
        drawn, text = figure_of(interim)
        note = text or "unknown"
        if not interim.is_look:
            note += ", provisional"
        # An estimate with no interval would look surer than those that have one.
        if drawn.value is None or drawn.low is None or drawn.high is None:
            continue
        standing = "a planned look" if interim.is_look else "provisional"
        tooltip = (label, text, f"after {count(interim.trials, 'trial')}: {standing}")
        ends = (drawn.low, drawn.high)
        points.append(
            point(interim.trials, drawn.value, *tooltip, y_ends=ends, is_look=interim.is_look)
        )
    return {"arm": arm, "style": "band", "points": points, "note": note}


def _ratio_axis(series: Sequence[ChartData]) -> ChartData:
    """Limits that hold 1×, every estimate and each latest interval, and some of the others."""
    values = [1.0, *(drawn["y"] for line in series for drawn in line["points"])]
    ends = [end for line in series for drawn in line["points"] for end in drawn["y_ends"]]
    for line in series:
        if line["points"]:
            values += line["points"][-1]["y_ends"]
    lowest = max(min(ends + values), min(values) / _WIDEST_RATIO)
    highest = min(max(ends + values), max(values) * _WIDEST_RATIO)
    return {"limits": (lowest / 1.15, highest * 1.15)}


def _chart_notes(comparison: Comparison) -> dict[str, str]:
    decision = comparison.decision
    return {
        "intervals": (
            f"Each candidate against {comparison.base}, with its "
            f"{confidence_text(decision.confidence)} interval for {wording.SCOPES[decision.scope]}."
        ),
        "ratio": f"{decision.goal.capitalize()} per accepted task",
    }
