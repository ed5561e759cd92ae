"""A plan, with what the database's earlier runs say of it."""

from contextlib import suppress
from pathlib import Path

from threeclocks.analysis.command_results import ForecastPlan
from threeclocks.analysis.forecast import Design, forecast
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
    with suppress(BadInput), reading(db) as opened:  # there may be no database yet
        past = history.past(opened.connection)
    design = Design(
        tasks={task.name: task_fingerprint(task) for task in experiment.tasks},
        arms={
            arm.name: (arm_fingerprints(arm, experiment)["arm"], _models(arm))
            for arm in experiment.arms
        },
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
    return ForecastPlan(**vars(plan), forecast=forecast(design, past))


def _models(arm: Arm) -> tuple[str, ...]:
    """The arm's models and any external agent, as `Past.models` has them."""
    models = tuple(model.name for model in arm.models)
    return (
        (*models, history.agent_label(arm.external_agent.name, arm.external_agent.command))
        if arm.external_agent
        else models
    )
