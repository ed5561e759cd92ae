"""The table of the three clocks: first output, generation, and the whole task."""

from collections.abc import Callable

from threeclocks.analysis import units
from threeclocks.analysis.results import Distribution
from threeclocks.analysis.run.arm import ArmSummary
from threeclocks.analysis.run.summary import Report
from threeclocks.report.document import NOTHING, Column, Table
from threeclocks.report.views.run.arms import ArmColumn, table_of_arms

CLOCKS_TITLE = "The three clocks"
ClockOf = Callable[[ArmSummary], Distribution]

_FIRST_OUTPUT, _GENERATION, _TASK = "1 first output", "2 generation", "3 task"


def clocks_table(report: Report) -> Table[ArmSummary]:
    columns: list[ArmColumn] = [
        Column("call", lambda arm: _median(arm.first_output_s), _FIRST_OUTPUT),
        _tail_column(report, lambda arm: arm.first_output_s, _FIRST_OUTPUT),
        Column("trial", _first_output_in_a_trial, _FIRST_OUTPUT),
        Column("call", lambda arm: _median(arm.generation_s), _GENERATION),
        _tail_column(report, lambda arm: arm.generation_s, _GENERATION),
        Column("trial", _generation_in_a_trial, _GENERATION),
        Column("tok/s", lambda arm: units.number(arm.output_tokens_per_s.p50), _GENERATION),
    ]
    note = "median seconds; trial: summed over its calls"
    if report.accepted is None:
        columns += [
            Column("all", lambda arm: _median(arm.all_task_s), _TASK),
            _tail_column(report, lambda arm: arm.all_task_s, _TASK),
        ]
    else:
        columns += [
            Column("accepted", _accepted_task, _TASK),
            _tail_column(report, lambda arm: arm.task_s, _TASK),
            Column("agent", _agent_alone, _TASK),
            Column("all", lambda arm: units.number(arm.all_task_s.p50), _TASK),
        ]
        note += "; agent: less setup and checks"
    return table_of_arms(report, CLOCKS_TITLE, note, columns)


def short_clocks_table(report: Report) -> Table[ArmSummary]:
    """Only the medians. The sums show up a model that looks fast because its turns are short."""

    def column(heading: str, call: ClockOf, trial: ClockOf) -> ArmColumn:
        def cell(arm: ArmSummary) -> str:
            median = units.seconds(call(arm).p50)
            return f"{median} ({units.seconds(trial(arm).p50)})" if call(arm).n else median

        return Column(heading, cell, is_text=True, wraps=False)

    def task(arm: ArmSummary) -> str:
        if arm.accepted is None:
            return units.seconds(arm.all_task_s.p50)
        return units.seconds(arm.task_s.p50) if arm.accepted else NOTHING

    columns: list[ArmColumn] = [
        column(_FIRST_OUTPUT, lambda arm: arm.first_output_s, lambda arm: arm.first_output_sum_s),
        column(_GENERATION, lambda arm: arm.generation_s, lambda arm: arm.generation_sum_s),
        Column("tok/s", lambda arm: units.number(arm.output_tokens_per_s.p50)),
        Column(_TASK if report.accepted is None else f"{_TASK}, if accepted", task),
    ]
    note = "medians; 1 and 2 are for one call, and in brackets for all of a trial's"
    return table_of_arms(report, CLOCKS_TITLE, note, columns)


def _tail_column(report: Report, clock_of: ClockOf, group: str) -> ArmColumn:
    """The 95th percentile if every arm has enough values for one, and otherwise the maximum."""
    measured = [clock_of(arm) for arm in report.arms if clock_of(arm).n]
    has_p95 = bool(measured) and all(clock.p95 is not None for clock in measured)

    def cell(arm: ArmSummary) -> str:
        clock = clock_of(arm)
        if not clock.n:
            return ""
        return units.number(clock.p95 if has_p95 else clock.max, 3)

    return Column("p95" if has_p95 else "max", cell, group, is_quiet=True)


def _median(clock: Distribution) -> str:
    return units.number(clock.p50, 3)


def _first_output_in_a_trial(arm: ArmSummary) -> str:
    return units.number(arm.first_output_sum_s.p50) if arm.first_output_s.n else ""


def _generation_in_a_trial(arm: ArmSummary) -> str:
    return units.number(arm.generation_sum_s.p50) if arm.generation_s.n else ""


def _accepted_task(arm: ArmSummary) -> str:
    return _median(arm.task_s) if arm.accepted else NOTHING


def _agent_alone(arm: ArmSummary) -> str:
    return units.number(arm.agent_s.p50) if arm.accepted else NOTHING
