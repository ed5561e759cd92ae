"""The report of a run, as `run`, `record`, `demo` and `report` print it."""

from pathlib import Path

from threeclocks.analysis.run.answer import MOST_DECISIONS_IN_WORDS
from threeclocks.analysis.run.summary import Report
from threeclocks.places import DEFAULT_DB
from threeclocks.report.document import (
    Answer,
    Block,
    CsvRows,
    Document,
    Heading,
    NextCommand,
    Warnings,
)
from threeclocks.report.strings import to_the_minute
from threeclocks.report.views import decision
from threeclocks.report.views.common import csv_of_arms, next_command, spent, with_rows
from threeclocks.report.views.gate import gate_table
from threeclocks.report.views.run.accepted import accepted_table, set_aside_table
from threeclocks.report.views.run.clocks import clocks_table
from threeclocks.report.views.run.details import breakdown, capacity, deployment, tricks, waits
from threeclocks.report.views.run.judging import disagreements_table
from threeclocks.report.views.run.phases import phase_chart
from threeclocks.report.views.run.rejudged import changed_verdicts_table, not_rejudged_table
from threeclocks.report.views.run.scoreboard import scoreboard
from threeclocks.report.views.run.short import has_steps, judging_notes, short_form
from threeclocks.report.views.run.tasks import task_names, tasks_table
from threeclocks.spans.names import LOGS
from threeclocks.text import count

# The tables that follow the tasks, in order. One with no rows is left out.
_DETAIL_TABLES = (
    breakdown.levers_table,
    tricks.named_calls_table,
    breakdown.agents_table,
    breakdown.reviews_table,
    capacity.load_table,
    capacity.hardware_table,
    breakdown.tools_table,
    breakdown.commands_table,
    breakdown.slowest_calls_table,
    waits.cache_table,
    waits.inside_wait_table,
    deployment.deployment_table,
    deployment.server_load_table,
)


def run_view(report: Report, db: Path = DEFAULT_DB) -> Document:
    """`db` is only for the command that the report suggests."""
    notes = decision.notes_of(report.allowance, report.next_step) + judging_notes(report)
    blocks: list[Block] = [_heading(report), Answer(report.answer, notes)]
    blocks += with_rows([gate_table(report.gate)])
    blocks += with_rows([changed_verdicts_table(report), not_rejudged_table(report)])
    blocks += with_rows([disagreements_table(report)])
    if len(report.comparisons) > MOST_DECISIONS_IN_WORDS * len(report.choices):
        blocks += with_rows([decision.decisions_table(report.comparisons)])
    if report.trials and not has_steps(report):
        blocks += [scoreboard(report), *with_rows([accepted_table(report)]), tasks_table(report)]
    elif report.trials:
        blocks.append(scoreboard(report))
        blocks += with_rows(
            [accepted_table(report), tricks.tricks_table(report), clocks_table(report)]
        )
        blocks += [phase_chart(report), tasks_table(report)]
        blocks += with_rows(make_table(report) for make_table in _DETAIL_TABLES)
    blocks += with_rows([set_aside_table(report)])
    blocks.append(Warnings(report.warnings))
    blocks += _next_commands(report, db)
    return Document(
        blocks,
        json_value=report.to_dict,
        csv_rows=lambda: _csv_rows(report),
        short_form=short_form(report, db),
    )


def _next_commands(report: Report, db: Path) -> list[NextCommand]:
    if command := decision.command_of(report.next_step, db):
        return [command]
    commands = []
    if report.comparisons:
        arms = [report.comparisons[0].base, _first_candidate(report)]
        sides = [f"{report.run}:{arm}" for arm in arms]
        why = decision.exclusion_reminder(report.excluded) or "why they differ"
        commands.append(next_command("compare", *sides, db=db, why=why))
    if report.look_at and (has_steps(report) or not report.comparisons):
        trial = report.look_at
        commands.append(next_command("show", trial.trial_id, db=db, why=trial.why))
    return commands


def _first_candidate(report: Report) -> str:
    """The best candidate, or if the base is kept, the first."""
    base, chosen = report.comparisons[0].base, report.choices[0].arm
    return report.comparisons[0].candidate if chosen == base else chosen


def _heading(report: Report) -> Heading:
    title = [f"run {report.run}"]
    if report.name:
        title.insert(0, report.name)
    trials = sum(arm.trials for arm in report.arms)
    size = f"{count(trials, 'trial')} of {count(len(task_names(report)), 'task')}"
    if report.excluded:
        size += f", with {len(report.excluded):,} excluded"
    sizes = [size, count(len({arm.arm for arm in report.arms}), "arm")]
    if report.kind == LOGS:  # a person's requests were no experiment
        sizes = [count(trials, "request")]
    facts = [
        *sizes,
        spent(report.cost_usd, report.unpriced_calls, at_list_prices=report.kind == LOGS),
        f"{to_the_minute(report.started_at)} UTC",
    ]
    return Heading(title, " · ".join(facts), report.simulated)


def _csv_rows(report: Report) -> CsvRows:
    return csv_of_arms(
        before={"run": report.run, "simulated": report.simulated},
        arms=(arm.to_dict() for arm in report.arms),
        after={"warnings": " ".join(report.warnings)},
    )
