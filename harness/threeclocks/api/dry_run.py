"""A plan, with what the database's earlier runs say of it."""

from contextlib import suppress
from pathlib import Path

from threeclocks.analysis.command_results import ForecastPlan
from threeclocks.analysis.forecast.design import Design
from threeclocks.analysis.forecast.summary import forecast
from threeclocks.errors import BadInput
from threeclocks.results.plans import Plan
from threeclocks.runner.fingerprints import arm_fingerprints, task_fingerprint
from threeclocks.spans.conditions import DecisionRule
from threeclocks.spec.experiment import Arm, Experiment
from threeclocks.store.database import reading
from threeclocks.store.queries import history


def with_forecast(
    plan: Plan, experiment: Experiment, db: Path, spent_usd: float = 0
) -> ForecastPlan:
    """`spent_usd` is what a run that goes on has used of its budget."""
    past: list[history.Past] = []
    of_this_run: list[history.Past] = []
    with suppress(BadInput), reading(db) as opened:  # there may be no database yet
        past = history.past(opened.connection)
        if plan.run:
            of_this_run = history.past(opened.connection, plan.run)
    fingerprints = [arm_fingerprints(arm, experiment) for arm in experiment.arms]
    design = Design(
        tasks={task.name: task_fingerprint(task) for task in experiment.tasks},
        arms={
            arm.name: (of_arm["arm"], _models(arm))
            for arm, of_arm in zip(experiment.arms, fingerprints, strict=True)
        },
        limits_fingerprint=fingerprints[0]["limits"],
        has_judge=experiment.judge is not None,
        repeats=experiment.repeats,
        concurrency=experiment.concurrency,
        budget_usd=experiment.limits.budget_usd,
        interleaved=plan.interleaved,
        rule=DecisionRule(**experiment.decide),
        looks=plan.looks,
        extensions=plan.extension,
        new_trials=plan.trials_by_arm,
        spent_usd=spent_usd,
    )
    return ForecastPlan(**vars(plan), forecast=forecast(design, past, of_this_run))


def _models(arm: Arm) -> tuple[str, ...]:
    """The arm's models and any external agent, as `Past.models` has them."""
    labels = [model.name for model in arm.models]
    if arm.external_agent:
        labels.append(history.agent_label(arm.external_agent.name, arm.external_agent.command))
    return tuple(labels)
