"""A run that is made of another run's trials, with today's verdicts on their work."""

import asyncio
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from threeclocks.accept.judge import NEEDS_ITS_SANDBOX, Judge
from threeclocks.accept.preflight import check_criteria
from threeclocks.accept.rubric.model_judge import ModelJudge
from threeclocks.accept.workspace.kept import WorkNotKept
from threeclocks.models.endpoint import Endpoint
from threeclocks.models.keys import Secrets
from threeclocks.runner.conditions import describe_judge
from threeclocks.runner.fingerprints import task_fingerprint
from threeclocks.runner.rejudge import copying
from threeclocks.runner.rejudge.checking import Recheck, recheck_trial
from threeclocks.runner.rejudge.recorded import RecordedTrial
from threeclocks.runner.run_calls import RunCalls
from threeclocks.runner.run_writer import RunWriter
from threeclocks.runner.state import RunState, Stop
from threeclocks.sandbox.protocol import Backend, SandboxBroke, SandboxDied, explaining_failed_start
from threeclocks.sandbox.waiting import run_together
from threeclocks.spans import names
from threeclocks.spans.conditions import Conditions, task_key
from threeclocks.spans.names import Outcome
from threeclocks.spans.span import Span, SpanLog
from threeclocks.spans.tracer import Attributes, Tracer
from threeclocks.spec.experiment import Limits
from threeclocks.spec.model import Model
from threeclocks.spec.task import Task
from threeclocks.text import count


@dataclass(frozen=True)
class SourceRun:
    """The run whose trials are judged again."""

    run_id: str
    name: str
    conditions: Conditions
    planned_trials: int
    attributes: Attributes  # those of its `run` span that also hold for the new one


@dataclass(frozen=True)
class SourceTrial:
    """A trial of that run. If it is itself a copy, the `original` may have more attempts."""

    stored: RecordedTrial
    original: RecordedTrial


@dataclass(frozen=True)
class _CurrentTask:
    """A task as it stands today."""

    task: Task
    fingerprint: str
    recipe: str

    def differs_from(self, trial: RecordedTrial) -> bool:
        stored = trial.fingerprints
        return (stored.get("task"), stored.get("recipe")) != (self.fingerprint, self.recipe)


class RejudgeRun:
    """One `threeclocks rejudge`.

    Call `prepare`, then `judge` with all the trials, and then `write` with them again. Nothing is
    stored before `write`, so an interruption leaves no run with trials missing.
    """

    def __init__(
        self,
        run_id: str,
        source: SourceRun,
        backend: Backend,
        notify: Callable[[str], None],
        *,
        only_changed: bool,
        by_people: Mapping[str, bool],
    ) -> None:
        """`by_people` has people's verdicts, by the ids of the stored trials."""
        self._by_people = by_people
        self._id = run_id
        self._source = source
        self._backend = backend
        self._notify = notify
        self._only_changed = only_changed
        self._time_limit_s = source.conditions.time_limit_s or float("inf")
        self.secrets = Secrets()
        for value in backend.permissions.variables.values():
            self.secrets.add(value)
        self._model_judge: ModelJudge | None = None
        self._judge_model: Model | None = None
        self._judge_calls: list[Span] = []  # kept until `write`
        self._tasks: dict[str, _CurrentTask] = {}
        self._judges: dict[str, Judge] = {}
        # By the id of a stored trial: its new verdicts, or else why it cannot be judged again.
        self._rechecks: dict[str, list[Recheck]] = {}
        self.obstacles: dict[str, str] = {}

    @property
    def has_judged(self) -> bool:
        return any(self._rechecks.values())

    def use_judge(self, endpoint: Endpoint, limits: Limits) -> None:
        """Has rubrics checked at `endpoint`, for at most the experiment's budget."""
        hooks = RunCalls(RunState(0, limits.budget_usd), limits.retries)
        tracer = Tracer(self._judge_calls.append, scrub=self.secrets.scrub)
        self._model_judge = ModelJudge(endpoint, hooks, tracer, self._id)

    async def prepare(self, tasks: Iterable[Task]) -> None:
        """Checks the tasks. Raises BadInput for one that is broken."""
        for task in tasks:
            await asyncio.to_thread(check_criteria, task)
            await self._backend.check(task)
            recipe = await self._backend.recipe_of(task)
            self._judge_model = task.judge or self._judge_model
            self._tasks[task.name] = _CurrentTask(task, task_fingerprint(task), recipe)

    async def judge(self, trials: Sequence[SourceTrial]) -> None:
        """Judges some of the trials, as many at once as the run had, so that times compare."""
        judgeable = []
        for trial in trials:
            current = self._tasks.get(trial.stored.task)
            is_current = current and not current.differs_from(trial.stored)
            if self._only_changed and is_current and not trial.stored.has_older_rules:
                continue
            if obstacle := _obstacle(trial.original, current):
                self.obstacles[trial.stored.trial_id] = obstacle
                continue
            await self._prepare_judge(self._tasks[trial.stored.task].task)
            judgeable.append(trial)
        queue = iter(judgeable)

        async def work() -> None:
            for trial in queue:
                await self._judge_trial(trial)

        at_once = min(*self._source.conditions.concurrency, int(self._backend.facts["cpus"]))
        await run_together(work() for _ in range(at_once))

    def write(self, log: SpanLog, trials: Iterable[SourceTrial], command: str | None) -> None:
        """Stores the new run. It is incomplete if fewer trials count than were planned."""
        state = RunState(self._source.planned_trials, budget_usd=None)
        writer = RunWriter(self._id, log, state, content=True, scrub=self.secrets.scrub)
        writer.write_start(self._source.name, self._start_attributes(command))
        for span in self._judge_calls:
            writer.keep(span)
        for trial in trials:
            copy = self._as_now_judged(trial)
            for span in copying.copy_into(self._id, copy):
                writer.keep(span)
            if copy.outcome.counts and names.DRIFT_CHECK not in copy.root.attributes:
                state.done += 1
        if (missing := state.planned - state.done) > 0:
            state.halt(Stop(f"today's criteria gave no verdict on {count(missing, 'trial')}"))
        writer.write_end()

    async def _prepare_judge(self, task: Task) -> None:
        if task.name in self._judges:
            return
        with explaining_failed_start(task):
            self._judges[task.name] = await Judge.prepare(task, await self._backend.prepare(task))

    async def _judge_trial(self, trial: SourceTrial) -> None:
        stored, scrub = trial.stored, self.secrets.scrub
        judge = self._judges[stored.task]
        rubric = None
        if self._model_judge:
            rubric = partial(self._model_judge.check, self._tasks[stored.task].task)
        try:
            rechecks = await recheck_trial(trial.original, judge, rubric, self._time_limit_s, scrub)
        except WorkNotKept as error:
            self.obstacles[stored.trial_id] = str(error)
        except (SandboxBroke, SandboxDied) as error:
            self.obstacles[stored.trial_id] = scrub(f"its sandbox broke ({error})")
        else:
            self._rechecks[stored.trial_id] = rechecks
        now = self._as_now_judged(trial).outcome
        was = "" if now is stored.outcome else f" (was {stored.outcome})"
        self._notify(f"{now:<8}  {stored.arm}  {stored.task}{was}")

    def _as_now_judged(self, trial: SourceTrial) -> RecordedTrial:
        """The trial for the new run, with what it was before."""
        stored = trial.stored
        current = self._tasks.get(stored.task)
        has_changed = current is not None and current.differs_from(stored)
        obstacle = self.obstacles.get(stored.trial_id)
        now = stored
        if current and stored.trial_id in self._rechecks:
            judged = self._with_verdicts(trial.original, self._rechecks[stored.trial_id])
            is_same = (judged.outcome, judged.attempts_made) == (now.outcome, now.attempts_made)
            # A trial of which nothing has changed keeps the times that were measured.
            if has_changed or stored.has_older_rules or not is_same:
                now = copying.with_task_fingerprint(judged, current.fingerprint)
        elif obstacle and has_changed:  # its old verdict is by other criteria than the rest
            reason = f"it cannot be judged again: {obstacle}"
            now = copying.with_attributes(
                stored,
                {
                    names.OUTCOME: str(Outcome.ERROR),
                    names.REASON: reason,
                    names.LACKS_ATTEMPT: None,
                },
            )
        by_person = stored.root.attributes.get(names.PERSON_ACCEPTS)
        return copying.with_attributes(
            now,
            {
                names.COPY_OF: trial.original.trial_id,
                names.EARLIER_OUTCOME: str(stored.outcome),
                names.EARLIER_ATTEMPTS: stored.attempts_made,
                names.NOT_REJUDGED: obstacle,
                names.JUDGED_LATER: None,
                names.PERSON_ACCEPTS: self._by_people.get(stored.trial_id, by_person),
            },
        )

    def _with_verdicts(self, trial: RecordedTrial, rechecks: Sequence[Recheck]) -> RecordedTrial:
        most_attempts = self._source.conditions.attempts or 1
        return copying.with_verdicts(
            trial, rechecks, most_attempts=most_attempts, time_limit_s=self._time_limit_s
        )

    def _start_attributes(self, command: str | None) -> Attributes:
        """The source's conditions with today's tasks, so that the new run can be extended."""
        source = self._source
        identity = dict(source.conditions.identity or {})
        for name, current in self._tasks.items():
            identity[task_key(name)] = [current.fingerprint, current.recipe]
        changed = {"identity": identity, "rejudge_of": source.run_id, "command": command}
        changed |= describe_judge(self._judge_model)
        return {
            **source.attributes,
            names.RUN_KIND: names.REJUDGE,
            names.PLANNED_TRIALS: source.planned_trials,
            names.CONDITIONS: json.dumps({**source.conditions.stored, **changed}),
        }


def _obstacle(trial: RecordedTrial, current: _CurrentTask | None) -> str | None:
    """Why today's criteria cannot be held to the trial's work, as far as its task shows."""
    if current is None:
        return "its task cannot be found"
    if current.task.by_reward:
        return NEEDS_ITS_SANDBOX
    if trial.fingerprints.get("recipe") != current.recipe:
        return "its task's starting files or sandbox have changed"
    if current.differs_from(trial) and not trial.was_told(current.task.instruction):
        return "its task's instruction has changed"
    return None
