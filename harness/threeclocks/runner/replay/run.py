"""A run whose models say what they said before, while its tools and criteria really run."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from threeclocks.errors import BadInput
from threeclocks.runner.agenda.resume import ResumeState
from threeclocks.runner.preflight import RunResources
from threeclocks.runner.replay.playback import TrialPlayback
from threeclocks.runner.replay.recording import Recording
from threeclocks.runner.run import Listener, Run
from threeclocks.runner.schedule import Round, TrialSpec
from threeclocks.runner.worker.context import RunContext
from threeclocks.runner.worker.worker import Worker
from threeclocks.spans import names
from threeclocks.spans.conditions import Conditions, ModelConditions, task_key
from threeclocks.spans.span import SpanLog
from threeclocks.spec.experiment import Experiment, build_experiment
from threeclocks.spec.providers import Json
from threeclocks.spec.task import Task


def simulated_experiment(
    name: str, source: Conditions, tasks: Sequence[Task], origin: str
) -> Experiment:
    """The recorded experiment with simulated models: no key, no price, and no other host."""
    arms = {}
    for arm in source.arms:
        sub_agents = {agent: _simulated(model) for agent, model in arm.sub_agents.items()}
        arms[arm.name] = _simulated(arm.model) | sub_agents
    # A recorded stall must come again as it was, and not be cut a moment earlier.
    stall_seconds = max(source.limits["seconds"], source.limits["stall_seconds"])
    keys = {
        "repeats": source.repeats,
        "concurrency": list(source.concurrency),
        "attempts": source.attempts,
        "seed": source.seed,
        "name": name,
        "tasks": [str(task.folder) for task in tasks],
        "sandbox": source.sandbox,
        "limits": {**source.limits, "budget_usd": None, "stall_seconds": stall_seconds},
        "arms": arms,
    }
    return replace(build_experiment(keys, Path.cwd(), origin), tasks=tuple(tasks))


def _simulated(model: ModelConditions) -> Json:
    """The keys of a simulated model that stands in for a recorded one."""
    assert model.name
    name = model.name.removeprefix("simulated/")
    kept = {key: value for key, value in model.settings.items() if key in ("mode", "rounds")}
    return {"model": f"simulated/{name}", "api": model.api, **kept}


class ReplayRun:
    """A `Run` of the recorded trials, in which each plays its own recording."""

    def __init__(
        self,
        run_id: str,
        resources: RunResources,
        recordings: Sequence[Recording],
        source_id: str,
        source: Conditions,
    ) -> None:
        self._experiment = resources.experiment
        self._source_id = source_id
        self._source = source
        self._recordings = {(recording.block, recording.arm): recording for recording in recordings}
        worker = Worker(resources, context_for=self._playback_context)
        self._run = Run(run_id, worker)

    async def prepare(self) -> None:
        """Makes the images. Raises BadInput if a task is no longer the one that was recorded."""
        await self._run.prepare()
        stored, current = self._source.identity or {}, self._run.identity()
        for task in self._experiment.tasks:
            key = task_key(task.name)
            if stored.get(key) != current[key]:
                raise BadInput(
                    f"{task.folder}: the task or its sandbox has changed since run "
                    f"{self._source_id}, so the recorded replies no longer fit it. Undo that, or "
                    "use `threeclocks whatif`, which needs no task."
                )

    async def execute(
        self, log: SpanLog, listener: Listener, *, change: Json, command: str | None
    ) -> None:
        """Runs the trials. `change` and `command` are only stored."""
        conditions = self._run.conditions(command)
        del conditions["identity"]  # so that nobody resumes it with the simulator's own scripts
        conditions |= {"replay_of": self._source_id, "change": change}
        rounds = self._recorded_rounds()
        await self._run.execute(
            log, listener, rounds, ResumeState(), conditions=conditions, kind=names.REPLAY
        )

    def _recorded_rounds(self) -> list[Round]:
        """The trials in their recorded order, with each arm alone if it ran alone."""
        tasks = {task.name: task for task in self._experiment.tasks}
        arms = {arm.name: arm for arm in self._experiment.arms}
        arms_ran_alone = self._source.arms_ran_alone

        def round_of(spec: TrialSpec) -> tuple[int, str | None]:
            return spec.concurrency, spec.arm.name if arms_ran_alone else None

        specs = [
            TrialSpec(tasks[block.task], arms[arm], block.repeat, block.concurrency)
            for block, arm in self._recordings
        ]
        return [Round(level, tuple(trials)) for (level, _), trials in groupby(specs, round_of)]

    def _playback_context(self, context: RunContext, spec: TrialSpec) -> RunContext:
        recording = self._recordings[spec.block, spec.arm.name]
        return replace(
            context,
            experiment=replace(context.experiment, attempts=recording.attempts),
            new_sender=TrialPlayback(recording).new_sender,
            outages=None,
        )
