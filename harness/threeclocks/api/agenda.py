"""What a start of a run has to do, from its options and from what the database has of the run."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from threeclocks.errors import BadInput
from threeclocks.results.plans import Plan
from threeclocks.runner import conditions, fingerprints
from threeclocks.runner.agenda.design import (
    RunDesign,
    extended_design,
    first_design,
    resumed_design,
)
from threeclocks.runner.agenda.resume import ResumeState
from threeclocks.runner.agenda.stopping import Stopping
from threeclocks.runner.agenda.work import Agenda, make_agenda
from threeclocks.runner.run import Executor
from threeclocks.runner.state import dollars
from threeclocks.spans import names
from threeclocks.spans.conditions import Conditions
from threeclocks.spec.experiment import Experiment
from threeclocks.spec.providers import Json
from threeclocks.store.database import reading
from threeclocks.store.queries import records
from threeclocks.store.queries.progress import StoredProgress


@dataclass(frozen=True)
class RunOptions:
    """The options of `run` that say which trials to run."""

    resume: str | bool = False
    extend: str | bool = False
    until_decided: bool | None = None  # None: as the stored run was, or else not
    drift: int = 0

    def __post_init__(self) -> None:
        if self.resume and self.extend:
            raise BadInput("--resume: cannot stand beside --extend, which also does the rest.")
        if self.drift and not self.extend:
            raise BadInput("--drift: repeats stored trials of the base. Give --extend with it.")
        if self.drift < 0:
            raise BadInput("--drift: should be a number of trials, such as 10.")

    @property
    def stored_run(self) -> str | bool:
        """The run that goes on: its id, True for the latest, or False for none."""
        return self.resume or self.extend


@dataclass(frozen=True)
class RunStart:
    """All that one start of a run needs to know."""

    agenda: Agenda
    plan: Plan
    conditions: Json
    stopping: Stopping | None  # None for a fixed plan
    kind: str | None


def run_start(
    run_id: str,
    executor: Executor,
    options: RunOptions,
    stored: StoredProgress | None,
    db: Path,
    command: str | None,
) -> RunStart:
    """What this start has to do. Raises BadInput if the `stored` run cannot go on like this."""
    experiment = executor.experiment
    design = _design(executor, options, stored)
    agenda = make_agenda(
        experiment, design, stored.verdicts if stored else (), _resume_state(stored)
    )
    described = conditions.describe(experiment, executor.facts, command, design.identity)
    stopping = None
    if design.looks:
        planned = Conditions.parse(design.conditions(described))
        candidates = [arm.name for arm in experiment.arms if arm.name != design.base]
        decide = partial(_decided, db, run_id, planned, agenda)
        stopping = Stopping(design.looks, design.base, candidates, decide)
        agenda = agenda.without_decided(stopping)
    if stored and options.extend:
        agenda = _checked_extension(agenda, experiment, stored)
    if stored:
        agenda = agenda.without_kept(stored.kept)
    plan = agenda.as_plan(executor.plan, run_id if stored else None)
    if options.until_decided and len(design.looks) == 1:
        plan = replace(plan, warnings=(*plan.warnings, _one_look_warning(experiment)))
    kind = names.REJUDGE if design.earlier.rejudge_of else None
    return RunStart(agenda, plan, agenda.design.conditions(described), stopping, kind)


def _design(executor: Executor, options: RunOptions, stored: StoredProgress | None) -> RunDesign:
    experiment = executor.experiment
    recipes = {task.task: task.recipe for task in executor.plan.tasks}
    task_fingerprints = {
        task.name: {"task": fingerprints.task_fingerprint(task), "recipe": recipes[task.name]}
        for task in experiment.tasks
    }
    identity = fingerprints.identity(experiment, task_fingerprints)
    if stored is None:
        design = first_design(experiment, identity)
        if options.until_decided:
            _require_decidable(design, experiment)
            return replace(design, looks=_planned_looks(experiment.repeats))
        return design
    run_id, earlier = stored.run.run_id, stored.run.conditions
    until_decided = bool(earlier.looks) if options.until_decided is None else options.until_decided
    if options.extend:
        design = extended_design(run_id, experiment, earlier, identity, stored.verdicts)
        if until_decided:
            _require_decidable(design, experiment)
            looks = _looks_of_extension(design, stored, was_asked=bool(options.until_decided))
            design = replace(design, looks=looks)
        return replace(design, drift_trials=options.drift)
    if until_decided != bool(earlier.looks):
        was = "until decided" if earlier.looks else "to a fixed plan"
        raise BadInput(
            f"--until-decided: run {run_id} was started {was}, and is resumed as it was started. "
            "To change that, give --extend in place of --resume."
        )
    return resumed_design(run_id, experiment.origin, earlier, identity)


def _planned_looks(repeats: int) -> tuple[int, ...]:
    from threeclocks.analysis.decide.looks import planned_looks  # most runs start without NumPy

    return planned_looks(repeats)


def _require_decidable(design: RunDesign, experiment: Experiment) -> None:
    if len(design.arms) < 2:
        raise BadInput(
            f"{experiment.origin}: arms: --until-decided needs a base and a candidate. Add an arm."
        )
    if len(experiment.concurrency) > 1:
        raise BadInput(
            f"{experiment.origin}: concurrency: --until-decided cannot decide a sweep. Give one "
            "level."
        )


def _looks_of_extension(
    design: RunDesign, stored: StoredProgress, *, was_asked: bool
) -> tuple[int, ...]:
    """Only the looks that can save something, since each one widens the intervals."""
    earlier, repeats = design.earlier, design.identity["repeats"]
    looks = set(_planned_looks(repeats))
    if stored.run.status == "complete" and design.adds_only_repeats:
        # The report's advice on how many repeats to add counts on one more look.
        looks = {look for look in looks if was_asked and look > (earlier.repeats or 0)}
    last_repeats: dict[str, int] = {}
    for verdict in stored.verdicts:
        last_repeats[verdict.arm] = max(verdict.repeat, last_repeats.get(verdict.arm, 0))
    dropped_at = {look for look in earlier.looks[:-1] if look in last_repeats.values()}
    return tuple(sorted({*looks, *dropped_at, repeats}))


def _one_look_warning(experiment: Experiment) -> str:
    return (
        f"With repeats = {experiment.repeats}, --until-decided has no chance to stop early. "
        "Set `repeats` to the most that you would pay for, such as 5."
    )


def _resume_state(stored: StoredProgress | None) -> ResumeState:
    if stored is None:
        return ResumeState()
    return ResumeState(
        spent_usd=stored.run.cost_usd or 0,
        unpriced_calls=stored.run.unpriced_calls,
        estimated_usd=stored.estimated_usd,
        answered=stored.answered,
        judged_tasks=stored.judged_tasks,
        interrupted_tasks=stored.interrupted_tasks,
    )


def _decided(
    db: Path, run_id: str, planned: Conditions, agenda: Agenda, after_repeat: int
) -> Mapping[str, str]:
    """The arms that are decided after that repeat, each with its decision's sentence.

    It rests on what is stored, so a resumed run drops the same arms.
    """
    from threeclocks.analysis.decide.stopping import decided_arms  # as in `_planned_looks`

    with reading(db) as opened:
        stored = records.trials(opened.connection, run_id)
    # The stored `counts` is out of date until this extension has stored which tasks changed.
    superseded = {verdict.trial_id for verdict in agenda.superseded}
    trials = [
        replace(trial, counts=True)
        for trial in stored
        if trial.has_own_outcome and not trial.checks_drift and trial.trial_id not in superseded
    ]
    decisions = decided_arms(planned, trials, after_repeat)
    return {arm: decision.sentence for arm, decision in decisions.items()}


def _checked_extension(agenda: Agenda, experiment: Experiment, stored: StoredProgress) -> Agenda:
    """Raises BadInput for an extension that would change nothing, or could pay for nothing."""
    run = stored.run
    if agenda.rounds:
        budget_usd = experiment.limits.budget_usd
        charged_usd = agenda.resumed.spent_usd + agenda.resumed.estimated_usd
        if budget_usd is not None and charged_usd >= budget_usd:
            raise BadInput(
                f"{experiment.origin}: limits.budget_usd: is for the whole run, and run "
                f"{run.run_id} has spent {dollars(round(charged_usd, 4))} already. Give a larger "
                "one with --budget-usd."
            )
        return agenda
    if run.status == "complete" and not agenda.design.changes_a_task:
        raise BadInput(_nothing_to_add(experiment, stored, is_decided=bool(agenda.design.looks)))
    # It only takes back an earlier extension, so it is no further look.
    design = replace(agenda.design, extension=max(agenda.design.extension - 1, 0), drift_trials=0)
    return replace(agenda, design=design)


def _nothing_to_add(experiment: Experiment, stored: StoredProgress, *, is_decided: bool) -> str:
    message = f"--extend: run {stored.run.run_id} has every trial that {experiment.origin} asks for"
    if is_decided:
        message += " until it is decided. --no-until-decided runs the ones that it dropped"
    message += ". Add an arm or a task, or raise `repeats`."
    options = (experiment.source or {}).get("options", {})
    if overriding := [f"--{key}" for key in ("repeats", "tasks") if key in options]:
        message += f" It has {' and '.join(overriding)} from the command line, so give that again."
    return message
