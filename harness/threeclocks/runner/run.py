"""The life cycle of a run of trials: prepare the tasks, write the start, run the rounds, end.

Where the trials run is up to an `Executor`: `worker.Worker` on this machine, or
`cluster.ClusterDriver` on a Ray cluster. A replay is a run with its own rounds and description.
"""

import asyncio
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from threeclocks.results.plans import Plan
from threeclocks.runner import conditions, fingerprints
from threeclocks.runner.agenda.resume import ResumeState
from threeclocks.runner.agenda.stopping import Stopping, split_at
from threeclocks.runner.run_writer import RunWriter
from threeclocks.runner.schedule import Round, trials_of
from threeclocks.runner.state import Finished, RunState, Stop
from threeclocks.spans import names
from threeclocks.spans.names import Op
from threeclocks.spans.span import SpanLog
from threeclocks.spans.tracer import Attributes
from threeclocks.spec.experiment import Experiment
from threeclocks.spec.providers import Json
from threeclocks.text import count


class Listener(Protocol):
    """Whoever shows a run's progress."""

    def notify(self, line: str) -> None: ...

    def started(self, state: RunState) -> None: ...

    def finished(self, trial: Finished) -> None: ...


@dataclass(frozen=True)
class Preparation:
    """The making of one task's image: its fingerprints, and when it was made."""

    fingerprints: Mapping[str, str]
    start_ns: int
    end_ns: int


@dataclass(frozen=True)
class ActiveRun:
    """A run that has started, as its executor sees it."""

    run_id: str
    writer: RunWriter
    state: RunState
    resumed: ResumeState
    on_finished: Callable[[Finished], None]

    def report(self, trial: Finished) -> None:
        """Counts a trial whose span has been written."""
        if not self.resumed.is_done(trial.spec):  # a check of the drift is outside the plan
            self.state.count(trial)
        self.on_finished(trial)


class Executor(Protocol):
    """Where a run's trials run. It has checked the experiment already."""

    experiment: Experiment
    plan: Plan
    facts: Mapping[str, str | int]  # about the engine that runs the sandboxes
    scrub: Callable[[str], str]  # takes the keys out of a text

    async def prepare(self) -> dict[str, Preparation]:
        """Makes the image of each task."""

    async def ask_servers(self) -> list[str]:
        """Has the arms' servers say what they are. Returns warnings."""

    async def run_rounds(self, run: ActiveRun, rounds: Iterable[Round]) -> None:
        """Runs the trials. When cancelled, it still ends every trial that it began.

        A run that goes on until it is decided calls this once for each look.
        """


class Run:
    """One run of an experiment. Call `prepare`, and then `execute`."""

    def __init__(self, run_id: str, executor: Executor) -> None:
        self._id = run_id
        self._executor = executor
        self._preparations: dict[str, Preparation] = {}
        self.state = RunState(0, executor.experiment.limits.budget_usd)

    async def prepare(self) -> None:
        """Makes every image before any model is called, so that a broken task costs nothing."""
        self._preparations = await self._executor.prepare()

    def identity(self) -> Json:
        """The fingerprints of what has been prepared."""
        of_tasks = {task: made.fingerprints for task, made in self._preparations.items()}
        return fingerprints.identity(self._executor.experiment, of_tasks)

    def conditions(self, command: str | None) -> Json:
        """The conditions of the experiment, as it has been prepared."""
        executor = self._executor
        return conditions.describe(executor.experiment, executor.facts, command, self.identity())

    async def execute(
        self,
        log: SpanLog,
        listener: Listener,
        rounds: Sequence[Round],
        resumed: ResumeState,
        *,
        conditions: Json,
        content: bool = True,
        kind: str | None = None,
        superseded: Sequence[str] = (),
        stopping: Stopping | None = None,
        unjudged: int = 0,
    ) -> None:
        """Runs `rounds`, which are the trials that are not yet done. Cancelling it loses none.

        It leaves `state.stop` set if the run is incomplete. An experiment has no `kind`.
        `superseded` are the ids of the stored trials that no longer count. `unjudged` more
        belong to the plan, and only wait for the judge.
        """
        state, scrub = self.state, self._executor.scrub
        resumed.restore(state)
        state.planned = state.done + _new_trials(rounds, resumed) + unjudged
        writer = RunWriter(
            self._id, log, state, content=content, scrub=scrub, notify=listener.notify
        )
        attributes = {
            names.RUN_KIND: kind,
            names.CONDITIONS: json.dumps(conditions),
            names.SUPERSEDED: json.dumps(superseded) if superseded else None,
        }
        self._write_start(writer, attributes)
        listener.started(state)
        run = ActiveRun(self._id, writer, state, resumed, listener.finished)
        try:
            if stopping:
                work = self._run_until_decided(run, rounds, stopping, listener)
            else:
                work = self._executor.run_rounds(run, rounds)
            await state.run_until_abandoned(work)
        finally:
            if state.done == state.planned:
                state.stop = None  # a budget that the last trial used up stopped nothing
            else:
                state.halt(Stop(f"{state.planned - state.done} of its trials did not finish"))
            writer.write_end()

    async def _run_until_decided(
        self, run: ActiveRun, rounds: Sequence[Round], stopping: Stopping, listener: Listener
    ) -> None:
        """Runs up to each look in turn, and then takes the decided arms out of the plan."""
        state, resumed = run.state, run.resumed
        for look in stopping.looks:
            now, rounds = split_at(rounds, look)
            due = state.done + _new_trials(now, resumed)
            if now and state.may_spend():
                active = replace(run, resumed=resumed.with_spending(state))
                await self._executor.run_rounds(active, now)
            if not rounds or (state.stop and state.done < due):
                return
            await run.writer.sync()
            decided = await asyncio.to_thread(stopping.look, look, resumed)
            undecided = stopping.still_to_run(rounds)
            if dropped := _new_trials(rounds, resumed) - _new_trials(undecided, resumed):
                state.planned -= dropped
                run.writer.amend_start({names.PLANNED_TRIALS: state.planned})
            rounds = undecided
            if now:
                listener.notify(_about_look(look, decided, dropped))

    def _write_start(self, writer: RunWriter, attributes: Attributes) -> None:
        for task, made in self._preparations.items():
            writer.run_span.child(Op.PREPARE, {names.TASK: task}, made.start_ns).end(made.end_ns)
        plan = self._executor.plan
        writer.write_start(
            plan.name,
            {
                names.PLANNED_TRIALS: self.state.planned,
                names.SIMULATED: any(arm.simulated for arm in plan.arms) or None,
                **attributes,
            },
        )


def _new_trials(rounds: Sequence[Round], resumed: ResumeState) -> int:
    return sum(not resumed.is_done(spec) for spec in trials_of(rounds))


def _about_look(look: int, decided: Mapping[str, str], dropped: int) -> str:
    if not decided:
        return f"After repeat {look}: nothing new is decided, so the run goes on."
    sentences = " ".join(decided.values())
    return f"After repeat {look}: {sentences} That drops {count(dropped, 'trial')} from the plan."
