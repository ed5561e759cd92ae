"""Which view and which charts show each kind of result."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

from threeclocks.analysis import units
from threeclocks.analysis.command_results import ForecastPlan, Ingested, SetupCheck
from threeclocks.analysis.compare.detail import Compared
from threeclocks.analysis.history.results import History
from threeclocks.analysis.logs.results import LogsReport
from threeclocks.analysis.overview import RunSummary
from threeclocks.analysis.probe.results import ProbeReport
from threeclocks.analysis.results import SIMULATED, Rows
from threeclocks.analysis.run.summary import Report
from threeclocks.analysis.trial.results import TrialDetail
from threeclocks.analysis.tricks.cascade import CascadePrediction
from threeclocks.analysis.whatif.results import Prediction, Profile, Replay
from threeclocks.places import DEFAULT_DB
from threeclocks.report.document import Column, Document, Heading, Table, Warnings
from threeclocks.report.html import charts
from threeclocks.report.html import history as history_charts
from threeclocks.report.html import probe as probe_charts
from threeclocks.report.notebook import blocks
from threeclocks.report.notebook.plots import Plot
from threeclocks.report.views import tasks
from threeclocks.report.views.compare import compare_view
from threeclocks.report.views.database.ingest import ingest_view
from threeclocks.report.views.database.rows import rows_table
from threeclocks.report.views.database.runs import runs_view
from threeclocks.report.views.doctor import doctor_view
from threeclocks.report.views.history import TIME, history_view
from threeclocks.report.views.plans import plan_view, probe_plan_view
from threeclocks.report.views.probe import probe_view
from threeclocks.report.views.profiles import profiles_view
from threeclocks.report.views.run.cascade import cascade_view
from threeclocks.report.views.run.logs import logs_view
from threeclocks.report.views.run.report import run_view
from threeclocks.report.views.trial import trial_view
from threeclocks.report.views.whatif import replay_view, whatif_view
from threeclocks.results.plans import ProbePlan
from threeclocks.results.tasks import ImportedTask, ListedTask, Mining, TaskCheck

_MOST_STEPS = 100  # of a waterfall
_MOST_MESSAGES = 40


def html_of(result: object) -> str | None:
    """None for an empty list, which has no table."""
    if isinstance(result, list | tuple):
        return blocks.render(_document_of_list(result)) if result else None
    return blocks.render(_document_of(result), _plots_of(result))


def _document_of(result: Any) -> Document:
    match result:
        case LogsReport():
            return logs_view(result, DEFAULT_DB)
        case Report():
            return run_view(result)
        case Compared():
            return compare_view(result)
        case History():
            return history_view(result)
        case TrialDetail():
            return trial_view(_beginning_of(result))
        case Replay():
            return replay_view(result)
        case Prediction():
            return whatif_view(result)
        case CascadePrediction():
            return cascade_view(result)
        case ProbeReport():
            return probe_view(result)
        case ForecastPlan():
            return plan_view(result, command=())
        case ProbePlan():
            return probe_plan_view(result, command=())
        case Ingested():
            return ingest_view(result, DEFAULT_DB)
        case Mining():
            return tasks.mining_view(result)
        case Rows():
            return Document([rows_table(result), Warnings(result.warnings)])
    return _fields_view(result)


def _document_of_list(results: Sequence[Any]) -> Document:
    match results[0]:
        case RunSummary():
            return runs_view(results)
        case SetupCheck():
            return doctor_view(results, DEFAULT_DB, ok=False, command=())
        case Profile():
            return profiles_view(results)
        case ListedTask():
            return tasks.listed_tasks_view(results)
        case TaskCheck():
            return tasks.task_checks_view(results)
        case ImportedTask():
            return tasks.imported_tasks_view(results)
    return Document([Table([Column("", repr, is_text=True)], results)])


def _fields_view(result: Any) -> Document:
    """For a result with no view of its own, such as one arm of a report: its fields."""
    columns: list[Column[str]] = [
        Column("", lambda name: name, is_text=True),
        Column("", lambda name: repr(getattr(result, name)), is_text=True),
    ]
    names = [field.name for field in fields(result)]
    return Document([Heading([type(result).__name__]), Table(columns, names)])


def _beginning_of(trial: TrialDetail) -> TrialDetail:
    """A long trial with only its first steps and messages, and a warning that says so."""
    warnings = list(trial.warnings)
    for name, most in (("waterfall", _MOST_STEPS), ("transcript", _MOST_MESSAGES)):
        if (length := len(getattr(trial, name))) > most:
            warnings.append(f"This shows the first {most} of the {length:,} entries of `{name}`.")
    return replace(
        trial,
        waterfall=trial.waterfall[:_MOST_STEPS],
        transcript=trial.transcript[:_MOST_MESSAGES],
        warnings=tuple(warnings),
    )


def _plots_of(result: object) -> list[Plot]:
    match result:
        case Report():
            labels = units.arm_labels(result.arms)
            by_title = {
                "Time against cost, with any intervals": charts.time_against_cost(result),
                "Task time under load": charts.time_against_load(result),
                "Throughput under load": charts.throughput_against_load(result),
            }
        case History():
            labels = history_charts.labels_of(result)
            chart = history_charts.over_runs(result, TIME, {"suffix": " s"})
            by_title = {"Time per accepted task, with any intervals": chart}
        case ProbeReport():
            lines = probe_charts.lines_of(result)
            labels = list(lines)
            by_title = {"First token against input": probe_charts.ttft_against_input(lines)}
        case _:
            return []
    note = SIMULATED if result.simulated else ""
    return [Plot(title, note, chart, labels) for title, chart in by_title.items() if chart]
