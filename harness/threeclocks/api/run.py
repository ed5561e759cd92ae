"""Running an experiment from Python."""

import importlib.util
import shlex
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from threeclocks import disk
from threeclocks.api import blocking
from threeclocks.api.agenda import RunOptions, RunStart, run_start
from threeclocks.api.journaling import RunJournal, announce_stop
from threeclocks.api.kept_work import recorded_trials
from threeclocks.api.otlp_stream import OtlpStream
from threeclocks.api.progress import Progress
from threeclocks.errors import BadInput
from threeclocks.places import DEFAULT_DB, db_words
from threeclocks.results.plans import Plan
from threeclocks.runner.judging.kept_work import judge_kept_work
from threeclocks.runner.preflight import preflight
from threeclocks.runner.run import Executor, Run
from threeclocks.runner.run_writer import new_run_id
from threeclocks.runner.state import RunState, Stop
from threeclocks.runner.worker.worker import Worker
from threeclocks.sandbox.permissions import Permissions
from threeclocks.spans.span import SpanLog
from threeclocks.spec.experiment import Experiment, Source, load, load_experiment, reload
from threeclocks.store import database
from threeclocks.store.follower import following
from threeclocks.store.queries.progress import StoredProgress, resumable_progress, stored_progress
from threeclocks.text import count

# The analysis and NumPy are imported where they are used, since a run's trials need neither.
if TYPE_CHECKING:
    from threeclocks.analysis.command_results import ForecastPlan
    from threeclocks.analysis.run.summary import Report


def plan_experiment(
    experiment: Source | None,
    *,
    resume: str | bool = False,
    extend: str | bool = False,
    until_decided: bool | None = None,
    drift: int = 0,
    db: Path | str = DEFAULT_DB,
    allow_network: bool = False,
    allow_env: str | Sequence[str] = (),
    build_secrets: str | Sequence[str] = (),
    ray: str | None = None,
) -> "ForecastPlan":
    """Checks all that `run_experiment` would, spends and builds nothing, and gives the plan.

    With `resume` or `extend`, the plan and its forecast are of the new trials alone, and an
    `experiment` of None is the run's own file.
    """
    from threeclocks.api.dry_run import with_forecast

    db = Path(db)
    options = RunOptions(resume, extend, until_decided, drift)
    stored, loaded, run_id = _load(experiment, options, db)
    database.check(db)
    permissions = Permissions.of(allow_network, allow_env, build_secrets)

    async def check() -> RunStart:
        async with _open_executor(
            loaded, run_id, ray, permissions, notify=lambda line: None
        ) as executor:
            return run_start(run_id, executor, options, stored, db, command=None)

    start = blocking.run(check())
    so_far = start.agenda.resumed
    return with_forecast(start.plan, loaded, db, so_far.spent_usd + so_far.estimated_usd)


def run_experiment(
    experiment: Source | None = None,
    *,
    resume: str | bool = False,
    extend: str | bool = False,
    until_decided: bool | None = None,
    drift: int = 0,
    db: Path | str = DEFAULT_DB,
    content: bool = True,
    allow_network: bool = False,
    allow_env: str | Sequence[str] = (),
    build_secrets: str | Sequence[str] = (),
    ray: str | None = None,
    otlp: str | bool = False,
    otlp_content: bool = False,
    progress: bool = False,
    command: str | None = None,
) -> "Report":
    """Runs an experiment file, or a dict of its keys, and gives the report.

    Its `status` is "incomplete" if the run had to stop. `resume`, a run's id or True for the
    latest, does the rest of it, by default from the same file. `extend` names a run likewise, and
    adds the repeats, tasks and arms that the experiment now has; `drift` repeats that many stored
    trials of the base. `until_decided` drops each arm once it is decided; a run that goes on keeps
    its own choice unless this is given. `ray` is a cluster's address.
    `otlp` is a collector's URL, or True for the environment's: it gets the spans as they end,
    and prompts and outputs only with `otlp_content`. `command` is stored with the run.
    """
    db = Path(db)
    permissions = Permissions.of(allow_network, allow_env, build_secrets)
    otlp_stream = OtlpStream(otlp, content=otlp_content)
    options = RunOptions(resume, extend, until_decided, drift)
    stored, loaded, run_id = _load(experiment, options, db)
    if stored and resume:
        command = stored.run.conditions.command
    if stored and stored.run.keeps_content is False:
        content = False
    journal = RunJournal(db, run_id)
    display = Progress(progress)
    resume_hint = _resume_hint(run_id, db, ray, permissions, otlp_stream)

    async def execute() -> Stop | None:
        async with _open_executor(loaded, run_id, ray, permissions, display.notify) as executor:
            start = run_start(run_id, executor, options, stored, db, command)
            run = await _prepare(run_id, executor, start.plan, db, display.notify)
            with journal.open() as log, following(db, log.path), otlp_stream.following(log):
                if stored:
                    # Read again, now that the journal's lock keeps other processes off this run.
                    latest = stored_progress(db, run_id)
                    start = run_start(run_id, executor, options, latest, db, command)
                if start.agenda.kept:
                    kept = recorded_trials(db, run_id, start.agenda.kept)
                    so_far = start.agenda.resumed
                    await judge_kept_work(run_id, loaded, kept, so_far, log, display.notify)
                    latest = stored_progress(db, run_id)
                    start = run_start(run_id, executor, options, latest, db, command)
                await _execute(run, start, log, display, content=content)
            return _stop_to_show(run.state, executor.scrub, resume_hint)

    with disk.explained(lambda: resume_hint if journal.was_opened else "Then try again."):
        try:
            with journal, closing(display):
                stop = blocking.run(execute())
        except KeyboardInterrupt:
            if journal.was_opened:
                display.notify(resume_hint)
            raise
        finally:
            otlp_stream.report_delivery(db, display.notify)
        if stop:
            announce_stop(stop, display.notify)
        from threeclocks.api.report import get_report

        return get_report(run_id, db=db)


@asynccontextmanager
async def _open_executor(
    experiment: Experiment,
    run_id: str,
    ray: str | None,
    permissions: Permissions,
    notify: Callable[[str], None],
) -> AsyncIterator[Executor]:
    """Checks the experiment where it is to run: on this machine, or on a cluster."""
    if ray is None:
        async with preflight(experiment, run_id, permissions, notify) as resources:
            yield Worker(resources)
        return
    if importlib.util.find_spec("ray") is None:
        raise BadInput("--ray: needs Ray. Run: pip install 'threeclocks[ray]'")
    from threeclocks.runner.cluster.connect import open_cluster

    async with open_cluster(ray, experiment, run_id, permissions, notify) as driver:
        yield driver


async def _prepare(
    run_id: str, executor: Executor, plan: Plan, db: Path, notify: Callable[[str], None]
) -> Run:
    """Announces the run and makes its images."""
    for line in _opening_lines(run_id, plan, db):
        notify(line)
    run = Run(run_id, executor)
    await run.prepare()
    for warning in await executor.ask_servers():
        notify(warning)
    return run


async def _execute(
    run: Run, start: RunStart, log: SpanLog, display: Progress, *, content: bool
) -> None:
    await run.execute(
        log,
        display,
        start.agenda.rounds,
        start.agenda.resumed,
        conditions=start.conditions,
        content=content,
        kind=start.kind,
        superseded=[verdict.trial_id for verdict in start.agenda.superseded],
        stopping=start.stopping,
        unjudged=len(start.agenda.kept),
    )


def _stop_to_show(state: RunState, scrub: Callable[[str], str], resume_hint: str) -> Stop | None:
    """Why the run stopped, with no key in it, and with how to resume if that is of any use."""
    stop = state.stop
    if stop is None:
        return None
    detail = scrub(stop.detail)
    if state.done or not stop.bad_input:
        detail = f"{detail.rstrip('.')}. {resume_hint}" if detail else resume_hint
    return replace(stop, detail=detail)


def _resume_hint(
    run_id: str, db: Path, ray: str | None, permissions: Permissions, otlp_stream: OtlpStream
) -> str:
    """The command that resumes a run, with the options that are not stored with it."""
    words = ["threeclocks", "run", "--resume", run_id, *db_words(db)]
    if ray:
        words += ["--ray", ray]
    words += otlp_stream.flags() + permissions.flags()
    return f"To do the rest: {shlex.join(words)}"


def _load(
    experiment: Source | None, options: RunOptions, db: Path
) -> tuple[StoredProgress | None, Experiment, str]:
    """The stored run that goes on, if any, then the experiment and the run's id."""
    stored = _resumable(db, options.stored_run) if options.stored_run else None
    loaded = experiment_of(db, options, None, {}) if experiment is None else load(experiment)
    return stored, loaded, stored.run.run_id if stored else new_run_id()


def experiment_of(
    db: Path, options: RunOptions, file: Path | None, keys: Mapping[str, Any]
) -> Experiment:
    """The experiment with which to resume or extend a run. `keys` are from the command line."""
    if not options.stored_run:
        raise BadInput("Give an experiment, or a run to resume or extend.")
    run = _resumable(db, options.stored_run).run
    if source := run.conditions.source:
        if options.extend and "arms" in keys:  # --model adds to the arms that the run has
            keys = {**keys, "arms": {**source["options"].get("arms", {}), **keys["arms"]}}
        return reload(source, file, keys)
    if file is None:
        raise BadInput(f"Run {run.run_id} was started from Python. Give its experiment again.")
    return load_experiment(file, keys)


@disk.explained()
def _resumable(db: Path, run: str | bool) -> StoredProgress:
    return resumable_progress(db, run if isinstance(run, str) else None)


def _opening_lines(run_id: str, plan: Plan, db: Path) -> list[str]:
    trials = count(plan.trials, "trial")
    if plan.extension:
        trials = f"{count(plan.trials, 'trial')} beside the {plan.stored_trials:,} that it has,"
    elif plan.run and not plan.trials:
        trials = "no trial left to run"
    elif plan.run:
        trials = f"{plan.trials:,} left of {count(plan.stored_trials + plan.trials, 'trial')}"
    if plan.until_decided:
        trials = f"until decided, at most {trials}"
    heading = f"Run {run_id}: {trials} in {plan.sandbox} sandboxes"
    if any(arm.simulated for arm in plan.arms):
        heading += ", simulated model"
    lines = [heading, *plan.changes]
    if plan.budget:
        lines.append(plan.budget)
    watch = f"To watch it in a browser: {shlex.join(['threeclocks', 'view', *db_words(db)])}"
    return [*lines, *plan.warnings, watch]
