"""The figures that lead: accepted rate, and time and cost per accepted task."""

from collections.abc import Callable

from threeclocks.analysis import units
from threeclocks.analysis.decide.looks import confidence_text
from threeclocks.analysis.history.results import HistoryPoint
from threeclocks.analysis.results import Estimate
from threeclocks.analysis.run.arm import ArmSummary
from threeclocks.analysis.run.set_aside import SetAside
from threeclocks.analysis.run.summary import Report
from threeclocks.report.document import NOTHING, Column, Table
from threeclocks.report.views.run.arms import ArmColumn, label_of, table_of_arms

ArmCell = Callable[[ArmSummary], str]
FormatNumber = Callable[[float | None], str]


def accepted_table(report: Report) -> Table[ArmSummary] | None:
    """None for a run whose trials have no verdicts."""
    if report.accepted is None:
        return None
    scopes = scopes_of_intervals(report)

    def interval_column(cell: ArmCell, group: str) -> ArmColumn:
        return Column("interval" if scopes else "", cell, group, is_text=True, is_quiet=True)

    columns: list[ArmColumn] = [
        Column("trials", _tally, "accepted"),
        Column("rate", accepted_rate, "accepted"),
        interval_column(_rate_interval, "accepted"),
        Column("task", time_per_accepted, "time per accepted"),
        interval_column(_time_interval, "time per accepted"),
        Column("task", cost_per_accepted, "cost per accepted"),
        interval_column(_cost_interval, "cost per accepted"),
    ]
    return table_of_arms(
        report,
        "Accepted tasks",
        _note(report),
        columns,
        label=starred_label,
        footnotes=star_footnotes(report),
    )


def short_accepted_table(report: Report) -> Table[ArmSummary] | None:
    """The same figures under one line of headings, each with its interval in brackets."""
    if report.accepted is None:
        return None

    def column(heading: str, value: ArmCell, ends: ArmCell) -> ArmColumn:
        def cell(arm: ArmSummary) -> str:
            return f"{value(arm)} ({ends(arm)})" if ends(arm) else value(arm)

        return Column(heading, cell, is_text=True, wraps=False)

    columns: list[ArmColumn] = [
        Column("accepted", _tally),
        column("rate", accepted_rate, _rate_interval),
        column("time per accepted", time_per_accepted, _time_interval),
        column("cost per accepted", cost_per_accepted, _cost_interval),
    ]
    return table_of_arms(report, "Accepted tasks", _note(report), columns)


def _note(report: Report) -> str:
    intervals = "too few for intervals"
    if scopes := scopes_of_intervals(report):
        intervals = f"{confidence_text(report.confidence)} intervals, for {scopes}"
    return f"time and cost count every trial; {intervals}"


def _tally(arm: ArmSummary) -> str:
    return f"{arm.accepted:,}/{arm.trials:,}"


def set_aside_table(report: Report) -> Table[SetAside]:
    """The trials that count in no arm's figures."""
    columns: list[Column[SetAside]] = [
        Column("arm", lambda group: group.arm, is_text=True),
        Column("outcome", lambda group: group.outcome, is_text=True),
        Column("trials", lambda group: f"{group.trials:,}"),
        Column("spent", lambda group: units.cost(group.cost_usd, group.unpriced_calls)),
        Column("reason", lambda group: group.reason or "", is_text=True, is_quiet=True),
    ]
    note = "not the arm's doing: in the run's cost, and in no figure above"
    return Table(columns, report.set_aside, "Set aside", note, key="set_aside")


def starred_label(arm: ArmSummary, report: Report) -> str:
    """An arm's label, with a star if it is on the Pareto frontier."""
    label = label_of(arm, report)
    return f"{label} *" if arm.unbeaten else label


def star_footnotes(report: Report) -> list[str]:
    if any(arm.unbeaten for arm in report.arms):
        return ["* No other arm beats it on time, cost and rate together, by these values."]
    return []


def scopes_of_intervals(report: Report) -> str:
    """What the arms' intervals hold for, such as "tasks like these". Empty if there are none."""
    return " or ".join(sorted({arm.scope for arm in report.arms if arm.scope}))


def accepted_rate(arm: ArmSummary | HistoryPoint) -> str:
    return units.percent(arm.accepted_rate.value)


def time_per_accepted(arm: ArmSummary | HistoryPoint) -> str:
    if not arm.accepted:
        return NOTHING
    return units.at_least(arm.time_per_accepted_s.value, arm.untimed_trials)


def cost_per_accepted(arm: ArmSummary | HistoryPoint) -> str:
    if not arm.accepted:
        return NOTHING
    return units.cost(arm.cost_per_accepted_usd.value, arm.unpriced_calls)


def interval(estimate: Estimate, format_number: FormatNumber) -> str:
    """The two ends of an estimate's interval. Empty if it has none."""
    if estimate.low is None or estimate.high is None:
        return ""
    return f"{format_number(estimate.low)}–{format_number(estimate.high)}"


def _rate_interval(arm: ArmSummary) -> str:
    return interval(arm.accepted_rate, units.percent).replace("%–", "–")


def _time_interval(arm: ArmSummary) -> str:
    return interval(arm.time_per_accepted_s, units.number)


def _cost_interval(arm: ArmSummary) -> str:
    if not arm.accepted:
        return f"spent {units.cost(arm.cost_usd, arm.unpriced_calls)}"
    return interval(arm.cost_per_accepted_usd, units.usd).replace("$", "")
