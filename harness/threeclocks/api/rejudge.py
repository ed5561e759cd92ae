"""`threeclocks rejudge` from Python: mended criteria, on work that has been paid for already."""

import platform
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path

from duckdb import DuckDBPyConnection

from threeclocks import disk
from threeclocks.analysis.run.summary import Report
from threeclocks.api import blocking
from threeclocks.api.journaling import RunJournal
from threeclocks.api.progress import Progress
from threeclocks.api.report import get_report
from threeclocks.api.stored_tasks import tasks_of_run
from threeclocks.errors import BadInput
from threeclocks.places import DEFAULT_DB
from threeclocks.runner.judging.opening import open_judge
from threeclocks.runner.rejudge.recorded import RecordedTrial
from threeclocks.runner.rejudge.run import RejudgeRun, SourceRun, SourceTrial
from threeclocks.runner.run_writer import new_run_id
from threeclocks.sandbox.backends import open_backend
from threeclocks.sandbox.permissions import Permissions
from threeclocks.spans import names
from threeclocks.spans.names import Outcome
from threeclocks.spec.experiment import Source, load, with_judge
from threeclocks.spec.files import read_text
from threeclocks.store import database
from threeclocks.store.ingest.people_csv import read_verdicts
from threeclocks.store.journal import running_elsewhere
from threeclocks.store.queries import lookup, records, trees
from threeclocks.store.queries.records import RunRecord, TrialRecord
from threeclocks.store.queries.run.rejudged import copied_trials
from threeclocks.text import count

_TRIALS_AT_ONCE = 50  # that are in memory with their content


@disk.explained()
def rejudge(
    run: str | None = None,
    *,
    changed: bool = False,
    tasks: Sequence[str] | str | None = None,
    experiment: Source | None = None,
    verdicts: Path | str | None = None,
    db: Path | str = DEFAULT_DB,
    allow_network: bool = False,
    allow_env: str | Sequence[str] = (),
    build_secrets: str | Sequence[str] = (),
    progress: bool = False,
    command: str | None = None,
) -> Report:
    """Runs today's criteria on a run's stored work, and gives the report of the new run.

    It calls no agent's model, and leaves the old run as it is. `changed` judges only the tasks
    that have changed. `tasks` says where the run's tasks are, if they have moved or it was started
    from a dict. The report's `rejudged` says what came out differently.

    Rubrics go to the `[judge]` of `experiment`, by default the run's own file. `verdicts` is a CSV
    file of people's verdicts, to be set beside those of the criteria. It implies `changed`.
    """
    db = Path(db)
    permissions = Permissions.of(allow_network, allow_env, build_secrets)
    with database.reading(db) as opened:
        record = trees.source_run(opened.connection, run)
        ingested = lookup.is_from_a_file(opened.connection, record.run_id)
        _require_rejudgeable(record, live=record.run_id in opened.live_runs, ingested=ingested)
        trials = _worth_judging(records.trials(opened.connection, record.run_id))
    if not trials:
        raise BadInput(f"Run {record.run_id} has no finished trial to judge. Name another run.")
    by_people = {}
    if verdicts is not None:
        judged = [trial for trial in trials if trial.counts]
        by_people = read_verdicts(str(verdicts), read_text(Path(verdicts).expanduser()), judged)
        changed = True
    given = load(experiment) if experiment is not None else None
    current = tasks_of_run(record, {trial.task for trial in trials}, tasks, given)
    if current.missing and (current.load_error or not current.tasks):
        raise current.not_found()
    in_use = current.experiment
    origin = in_use.origin if in_use else "--experiment"
    judged_tasks = with_judge(current.tasks, in_use.named_judge if in_use else None, origin)
    if in_use:
        in_use = replace(in_use, tasks=judged_tasks)
    source = SourceRun(
        run_id=record.run_id,
        name=record.name or "experiment",
        conditions=record.conditions,
        planned_trials=record.planned_trials or record.trials,
        attributes={names.SIMULATED: record.simulated or None, names.FROM_FILE: ingested or None},
    )
    run_id = new_run_id()
    journal = RunJournal(db, run_id)
    display = Progress(progress)

    async def judge() -> RejudgeRun:
        is_local = record.conditions.used_local_sandbox
        async with open_backend(
            "local" if is_local else "docker", run_id, permissions, notify=display.notify
        ) as backend:
            new_run = RejudgeRun(
                run_id, source, backend, display.notify, only_changed=changed, by_people=by_people
            )
            await new_run.prepare(judged_tasks)
            display.notify(
                f"Judging the stored work of run {record.run_id} again: "
                f"{count(len(trials), 'trial')}. No agent's model is called."
            )
            async with open_judge(in_use, new_run.secrets) as endpoint:
                if endpoint and in_use:
                    display.notify(f"The judge, {endpoint.model.name}, is paid for each rubric.")
                    new_run.use_judge(endpoint, in_use.limits)
                for batch in _batches(db, record.run_id, trials):
                    await new_run.judge(batch)
            return new_run

    with journal, closing(display):
        new_run = blocking.run(judge())
        if not new_run.has_judged and not by_people:
            raise _nothing_judged(record.run_id, new_run.obstacles, only_changed=changed)
        with journal.open() as log:
            new_run.write(log, chain.from_iterable(_batches(db, record.run_id, trials)), command)
    if journal.write_error:
        raise disk.DiskFull(f"{db}: the new run could not be written. Make room on its disk.")
    return get_report(run_id, db=db)


def _require_rejudgeable(run: RunRecord, *, live: bool, ingested: bool) -> None:
    conditions = run.conditions
    if run.kind == names.REPLAY:
        raise BadInput(f"Run {run.run_id} is a replay. Name its source, {conditions.replay_of}.")
    if not conditions.is_experiment:
        raise BadInput(f"Run {run.run_id} is no experiment, so it has no criteria. Name another.")
    if run.keeps_content is False:
        raise BadInput(
            f"Run {run.run_id} was kept with --no-content, so none of its work is stored. "
            f"`threeclocks run --extend {run.run_id}` runs only the changed tasks again."
        )
    if live:
        raise running_elsewhere(run.run_id)
    if conditions.used_local_sandbox and (ingested or conditions.host_name != platform.node()):
        raise BadInput(
            f"Run {run.run_id} used the local sandbox of another host, and its agents' code would "
            "run on this one, as you. Judge it again there."
        )


def _worth_judging(trials: Sequence[TrialRecord]) -> list[TrialRecord]:
    """Those that count or check the drift, and those that broke and have not been run again."""
    by_slot: dict[tuple[str, str, int, int], TrialRecord] = {}
    drift_checks = []
    for trial in trials:
        slot = (trial.task, trial.arm, trial.repeat, trial.concurrency)
        is_taken = slot in by_slot and by_slot[slot].counts
        if trial.checks_drift:
            drift_checks.append(trial)
        elif trial.counts or (trial.outcome == Outcome.ERROR and not is_taken):
            by_slot[slot] = trial
    return [*by_slot.values(), *drift_checks]


def _batches(db: Path, run_id: str, trials: Sequence[TrialRecord]) -> Iterator[list[SourceTrial]]:
    """The trials with their spans. The database is closed while a batch is in use."""
    for offset in range(0, len(trials), _TRIALS_AT_ONCE):
        with database.reading(db) as opened:
            batch = _with_originals(
                opened.connection, run_id, trials[offset : offset + _TRIALS_AT_ONCE]
            )
        yield batch


def _with_originals(
    connection: DuckDBPyConnection, run_id: str, trials: Sequence[TrialRecord]
) -> list[SourceTrial]:
    stored = _recorded(connection, run_id, trials)
    copies = [copy for key, copy in copied_trials(connection, run_id).items() if key in stored]
    wanted: defaultdict[str, set[str]] = defaultdict(set)
    for copy in copies:
        if copy.original_run:
            wanted[copy.original_run].add(copy.copy_of)
    by_id: dict[str, RecordedTrial] = {}
    for original_run, ids in wanted.items():
        of_run = records.trials(connection, original_run)
        by_id |= _recorded(
            connection, original_run, [trial for trial in of_run if trial.trial_id in ids]
        )
    originals = {copy.trial_id: by_id[copy.copy_of] for copy in copies if copy.original_run}
    return [SourceTrial(trial, originals.get(key, trial)) for key, trial in stored.items()]


def _recorded(
    connection: DuckDBPyConnection, run_id: str, trials: Sequence[TrialRecord]
) -> dict[str, RecordedTrial]:
    return {
        trial.record.trial_id: RecordedTrial(trial.root, trial.spans)
        for trial in trees.with_spans(connection, run_id, trials, content="all")
    }


def _nothing_judged(run_id: str, obstacles: Mapping[str, str], *, only_changed: bool) -> BadInput:
    if obstacles:
        reasons = Counter(obstacles.values()).most_common()
        why = "; ".join(f"{reason} ({count(trials, 'trial')})" for reason, trials in reasons)
        return BadInput(
            f"No trial of run {run_id} can be judged again: {why}. "
            f"`threeclocks run --extend {run_id}` runs only the changed tasks again."
        )
    if only_changed:
        return BadInput(
            f"--changed: no task with stored work has changed since run {run_id}. Mend a task "
            "first, or leave out --changed."
        )
    return BadInput(f"No trial of run {run_id} got as far as a verdict, so none has work to judge.")
