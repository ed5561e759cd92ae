"""`threeclocks history` from Python."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path

from threeclocks.analysis.history.results import History
from threeclocks.analysis.history.sharing import ArmInRun
from threeclocks.analysis.history.summary import history
from threeclocks.api.arguments import as_tuple, duration, start_of
from threeclocks.errors import BadInput, nearest
from threeclocks.places import DEFAULT_DB
from threeclocks.spans import names
from threeclocks.store.database import Reading, reading
from threeclocks.store.queries import compare, records
from threeclocks.store.queries.excluded import task_matches
from threeclocks.store.queries.records import RunRecord, TrialRecord
from threeclocks.store.queries.run.rejudged import copied_trials


def get_history(
    arm: str | None = None,
    *,
    tasks: Sequence[str] | str = (),
    since: str | timedelta | None = None,
    db: Path | str = DEFAULT_DB,
) -> History:
    """An arm over its runs, on the tasks that they share. By default it is the newest run's base.

    `tasks` are globs of the tasks to follow, and `since` is how far to go back, such as "90d".
    """
    period = None if since is None else duration(since)
    with reading(Path(db)) as opened:
        return history_in(opened, arm, as_tuple(tasks), period)


def history_in(
    opened: Reading, arm: str | None, globs: Sequence[str] = (), since: timedelta | None = None
) -> History:
    """What `get_history` returns, from a database that is open."""
    oldest = datetime.min if since is None else start_of(since)
    arm, runs = _runs_of_arm(opened, arm)
    in_runs = []
    for run, trials in _trials_once(opened, runs, arm):
        if globs:
            trials = [trial for trial in trials if _is_chosen(trial.task, globs)]
        if trials and (trials[0].started_at or run.started_at) >= oldest:
            in_runs.append(_arm_in_run(opened, run, arm, trials))
    if not in_runs:
        options = [name for name, value in (("--tasks", globs), ("--since", since)) if value]
        fix = f"Widen {' or '.join(options)}." if options else "Name another arm."
        raise BadInput(f"{arm} has no finished trial to follow. {fix}")
    return history(arm, in_runs, opened.warnings)


def history_html(
    arm: str | None = None,
    *,
    tasks: Sequence[str] | str = (),
    since: str | timedelta | None = None,
    db: Path | str = DEFAULT_DB,
) -> str:
    """An arm's history as one HTML page, with a chart for each figure."""
    from threeclocks.report.html.history import history_page

    return history_page(get_history(arm, tasks=tasks, since=since, db=db))


def _is_chosen(task: str, globs: Sequence[str]) -> bool:
    return any(task_matches(task, glob.strip()) for glob in globs)


def judged_arms(opened: Reading) -> dict[str, list[RunRecord]]:
    """Each arm's runs that have real verdicts, the newest first. The newest run's base leads."""
    with_trials = set(compare.arms(opened.connection))
    runs_of: dict[str, list[RunRecord]] = {}
    for run in records.runs(opened.connection):
        if run.accepted is None or run.kind == names.REPLAY:
            continue
        in_run = sorted(arm for run_id, arm in with_trials if run_id == run.run_id)
        for arm in dict.fromkeys([*run.conditions.arm_names, *in_run]):
            if arm in in_run:
                runs_of.setdefault(arm, []).append(run)
    return runs_of


def _runs_of_arm(opened: Reading, typed: str | None) -> tuple[str, list[RunRecord]]:
    """The arm's name, and those of its runs that have real verdicts, the newest first."""
    arms = judged_arms(opened)
    if not arms:
        raise BadInput(
            "The database holds no run with verdicts. Start one with `threeclocks run FILE`."
        )
    if typed is None:
        typed = next(iter(arms))
    arm = typed if typed in arms else typed.strip()
    if arm not in arms:
        raise BadInput(f"No run has verdicts on an arm '{arm}'. {nearest(arm, arms)}")
    return arm, arms[arm]


def _trials_once(
    opened: Reading, runs: Sequence[RunRecord], arm: str
) -> Iterator[tuple[RunRecord, list[TrialRecord]]]:
    """The arm's trials that count in each run. One that was judged again stands in its newest."""
    seen: set[str] = set()
    for run in runs:
        copies = copied_trials(opened.connection, run.run_id) if run.conditions.rejudge_of else {}
        trials = []
        for trial in records.trials(opened.connection, run.run_id):
            copy = copies.get(trial.trial_id)
            original_id = copy.copy_of if copy else trial.trial_id
            if trial.arm == arm and trial.counts and original_id not in seen:
                trials.append(trial)
            seen.add(original_id)
        lowest = min((trial.concurrency for trial in trials), default=None)
        yield run, [trial for trial in trials if trial.concurrency == lowest]


def _arm_in_run(opened: Reading, run: RunRecord, arm: str, trials: list[TrialRecord]) -> ArmInRun:
    connection, run_id = opened.connection, run.run_id
    return ArmInRun(
        run=run,
        live=run_id in opened.live_runs,
        trials=trials,
        work=compare.work(connection, run_id, arm),
        first_outputs_s=compare.call_clock(connection, run_id, "first_output_s"),
        generations_s=compare.call_clock(connection, run_id, "generation_s"),
        answering_models=compare.answering_models(connection, run_id, arm),
    )
