"""`threeclocks report` from Python. A run may be named by the start of its id."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from threeclocks.analysis.compare.requirements import parse_all
from threeclocks.analysis.probe import summary as probe_summary
from threeclocks.analysis.probe.results import ProbeReport
from threeclocks.analysis.run import objectives, summary
from threeclocks.analysis.run.summary import Report
from threeclocks.api.arguments import duration, start_of
from threeclocks.api.stored_run import read_run
from threeclocks.errors import BadInput, nearest
from threeclocks.places import DEFAULT_DB
from threeclocks.spans.names import PROBE
from threeclocks.store.database import reading
from threeclocks.store.queries import compare, lookup, probes, records
from threeclocks.store.queries.compare import CALL_CLOCKS


def get_report(
    run: str | None = None, *, exclude: str | Iterable[str] = (), db: Path | str = DEFAULT_DB
) -> Report:
    """The report of a run, by default the latest. The run may still be going.

    `exclude` has patterns for tasks to leave out.
    """
    data, is_live, notes = read_run(run, Path(db), exclude=exclude)
    return summary.report(data, live=is_live, notes=notes)


def check_objectives(
    require: str | Iterable[str],
    run: str | None = None,
    *,
    arm: str | None = None,
    exclude: str | Iterable[str] = (),
    db: Path | str = DEFAULT_DB,
) -> Report:
    """A run's report with its `gate`: each requirement, for `arm` or else for every arm."""
    if not (requirements := parse_all(require, "report")):
        raise BadInput("--require: is missing. Add one, such as 'task_s.p90 <= 60'.")
    report = get_report(run, exclude=exclude, db=db)
    require_verdicts("--require", report.run, report.accepted)
    arms = [row for row in report.arms if arm in (None, row.arm)]
    if arm is not None and not arms:
        hint = nearest(arm, {row.arm for row in report.arms})
        raise BadInput(f"--arm: run {report.run} has no arm '{arm}'. {hint}")
    with reading(Path(db)) as opened:
        trials = records.trials(opened.connection, report.run)
        trials = [trial for trial in trials if trial.task not in report.excluded]
        clocks = {requirement.figure for requirement in requirements}.intersection(CALL_CLOCKS)
        calls = {
            clock: compare.call_clock(opened.connection, report.run, clock) for clock in clocks
        }
    gate = objectives.of_arms(
        requirements,
        arms,
        trials,
        calls,
        complete=report.status == "complete",
        alpha=1 - report.confidence,
    )
    return replace(report, gate=gate)


def require_verdicts(what: str, run_id: str, accepted: int | None) -> None:
    """Raises BadInput if nothing judged the run's trials. `what` is the command or option."""
    if accepted is None:
        raise BadInput(
            f"{what}: the trials of run {run_id} have no verdicts, and a time says little without "
            f"knowing whether the work was good. See it with `threeclocks report {run_id}`, or "
            "run the agent as an arm of an experiment."
        )


def get_probe(run: str | None = None, *, db: Path | str = DEFAULT_DB) -> ProbeReport:
    """The report of a probe, by default the latest."""
    with reading(Path(db)) as opened:
        connection = opened.connection
        if run is None:
            probe_runs = probes.runs(connection)[:1]
        else:
            probe_runs = records.runs(connection, lookup.run_id(connection, run, or_probe=True))
        if not probe_runs:
            raise BadInput("The database holds no probe. Make one with `threeclocks probe`.")
        if probe_runs[0].kind != PROBE:
            raise BadInput(f"Run {probe_runs[0].run_id} is an experiment. Read it with get_report.")
        calls = probes.calls(connection, probe_runs)
    live = probe_runs[0].run_id in opened.live_runs
    return probe_summary.report(probe_runs[0], calls, live=live, notes=opened.warnings)


def get_probe_history(
    since: str | timedelta = "72h", *, db: Path | str = DEFAULT_DB
) -> ProbeReport:
    """Medians over the probes that began within `since`, such as "72h" or "14d"."""
    period = duration(since)
    with reading(Path(db)) as opened:
        probe_runs = probes.runs(opened.connection, start_of(period))
        calls = probes.calls(opened.connection, probe_runs)
    return probe_summary.history(probe_runs, calls, period.total_seconds(), notes=opened.warnings)
