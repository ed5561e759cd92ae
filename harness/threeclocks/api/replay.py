"""Measuring a change: the recorded replies at another pace, with real tools and criteria."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from threeclocks import disk
from threeclocks.analysis.whatif import predict
from threeclocks.analysis.whatif import replay as analysis
from threeclocks.analysis.whatif.results import Replay
from threeclocks.analysis.whatif.tree import WhatIfTree
from threeclocks.api import blocking
from threeclocks.api.journaling import RunJournal
from threeclocks.api.progress import Progress
from threeclocks.api.stored_tasks import tasks_of_run
from threeclocks.api.whatif import change_of, replay_refusal
from threeclocks.errors import BadInput
from threeclocks.places import DEFAULT_DB
from threeclocks.runner.preflight import preflight
from threeclocks.runner.replay.recording import recording_of
from threeclocks.runner.replay.run import ReplayRun, simulated_experiment
from threeclocks.runner.run_writer import new_run_id
from threeclocks.sandbox.permissions import Permissions
from threeclocks.spec.experiment import Experiment
from threeclocks.store import database
from threeclocks.store.queries import records, trees
from threeclocks.store.queries.records import RunRecord
from threeclocks.text import count


@disk.explained()
def replay(
    run: str | None = None,
    *,
    faster: Mapping[str, float | str] | None = None,
    tokens_per_s: float | None = None,
    ttft: float | None = None,
    profile: str | None = None,
    profiles: Path | str | None = None,
    price_factor: float | None = None,
    review_seconds: float | None = None,
    arm: str | None = None,
    agent: str | None = None,
    tasks: Sequence[str] | str | None = None,
    db: Path | str = DEFAULT_DB,
    allow_network: bool = False,
    allow_env: str | Sequence[str] = (),
    build_secrets: str | Sequence[str] = (),
    progress: bool = False,
    command: str | None = None,
) -> Replay:
    """Runs a run's trials again under a change, as `whatif` takes it. It calls no real model.

    `tasks` says where the run's tasks are, if they have moved or it was started from a dict.
    """
    db = Path(db)
    permissions = Permissions.of(allow_network, allow_env, build_secrets)
    change, notes = change_of(
        faster, tokens_per_s, ttft, profile, profiles, price_factor, review_seconds, arm, agent, db
    )
    analysis.check_measurable(change)
    recorded, recordings = [], []
    with database.reading(db) as opened:
        source = trees.source_run(opened.connection, run)
        if refusal := replay_refusal(opened, source):
            raise BadInput(refusal)
        for trial in trees.trials(opened.connection, source.run_id, replies=True):
            tree = WhatIfTree(trial.root, trial.spans)
            recorded.append(
                (predict.predict_trial(trial.record, tree, change), analysis.steps_of(trial))
            )
            recordings.append(recording_of(tree.altered(change.for_arm(trial.record.arm))))
    predict.check_reach(change, [predicted for predicted, _ in recorded], source)
    experiment = _experiment(source, {recording.block.task for recording in recordings}, tasks)
    run_id = new_run_id()
    journal = RunJournal(db, run_id)
    display = Progress(progress, costs=False)

    async def execute() -> None:
        async with preflight(experiment, run_id, permissions, display.notify) as resources:
            replay_run = ReplayRun(run_id, resources, recordings, source.run_id, source.conditions)
            await replay_run.prepare()
            display.notify(
                f"Run {run_id}: a replay of {count(len(recordings), 'trial')} of {source.run_id} "
                f"in {experiment.sandbox} sandboxes, simulated model, at no cost"
            )
            with journal.open() as log:
                await replay_run.execute(log, display, change=change.to_dict(), command=command)

    with journal, closing(display):
        blocking.run(execute())
    with database.reading(db) as opened:
        if not (stored := records.runs(opened.connection, run_id)):
            raise disk.DiskFull(f"{db}: the replay could not be written. Make room on its disk.")
        replayed = trees.trials(opened.connection, run_id)
        notes = [*opened.warnings, *notes]
        return analysis.replay(source, change, recorded, stored[0], replayed, notes)


def _experiment(
    run: RunRecord, task_names: set[str], patterns: Sequence[str] | str | None
) -> Experiment:
    """The experiment that replays `run`.

    Its file may have changed since, so only the tasks' folders and the tool kinds come from that.
    """
    current = tasks_of_run(run, task_names, patterns)
    if current.missing:
        raise current.not_found()
    name, origin = f"{run.name} replay", f"run {run.run_id}"
    experiment = simulated_experiment(name, run.conditions, current.tasks, origin)
    if current.experiment:
        return replace(experiment, tool_kinds=current.experiment.tool_kinds)
    return experiment
