"""Where the time went: each arm's mean trial, split into phases."""

from threeclocks.analysis import units
from threeclocks.analysis.run.arm import ArmSummary
from threeclocks.analysis.run.summary import Report
from threeclocks.report.document import Bar, BarPart, Column, PhaseChart, Table
from threeclocks.report.phases import PHASE_STYLES
from threeclocks.report.views.run.arms import ArmColumn, label_of, table_of_arms
from threeclocks.spans.names import LOGS, Phase


def phase_chart(report: Report, *, with_table: bool = True) -> PhaseChart:
    phases = used_phases(report)
    bars = [
        Bar(
            arm_index=index,
            label=label_of(arm, report),
            parts=[_bar_part(arm, phase) for phase in phases],
            total_s=arm.mean_task_s or 0,
            total_text=units.seconds(arm.mean_task_s),
        )
        for index, arm in enumerate(report.arms)
        if arm.trials
    ]
    return PhaseChart(bars, phases, _phases_table(report), with_table)


def used_phases(report: Report) -> list[str]:
    """The phases in which any arm spent time, in the order in which they are shown."""
    return [str(phase) for phase in PHASE_STYLES if any(arm.phases[phase] for arm in report.arms)]


def marked_if_partial(figure: str, arm: ArmSummary, phase: str) -> str:
    """A phase's figure, marked if some or all of that phase was counted as `wait`.

    A call that was not streamed does not show when its thinking and its generation began.
    """
    if not arm.unstreamed_calls or phase not in (Phase.THINKING, Phase.GENERATION):
        return figure
    return f"≥ {figure}" if arm.phases[phase] else "in wait"


def _bar_part(arm: ArmSummary, phase: str) -> BarPart:
    seconds = arm.phases[phase]
    return BarPart(phase, seconds or 0, marked_if_partial(units.seconds(seconds), arm, phase))


def _phases_table(report: Report) -> Table[ArmSummary]:
    columns = [_phase_column(phase) for phase in used_phases(report)]
    columns.append(Column("total", lambda arm: units.number(arm.mean_task_s)))
    note = "mean seconds for a trial"
    if report.accepted is not None:
        note += ", accepted or not"
    if any(arm.mean_person_s for arm in report.arms):
        columns.append(Column("person", lambda arm: units.number(arm.mean_person_s)))
        note += "; person: waiting for them, outside the total"
    if report.kind == LOGS:
        note += "; wait and generation are estimates"
    return table_of_arms(report, "Where the time went", note, columns)


def _phase_column(phase: str) -> ArmColumn:
    return Column(phase, lambda arm: marked_if_partial(units.number(arm.phases[phase]), arm, phase))
