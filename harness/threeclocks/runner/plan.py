"""Saying what a run would do, before it spends anything."""

import math
from collections.abc import Sequence

from threeclocks.models.prices import is_priced, max_call_usd
from threeclocks.results.plans import Plan, PlannedArm, PlannedTask
from threeclocks.runner.fingerprints import describe_tricks
from threeclocks.runner.schedule import interleaves_arms, schedule
from threeclocks.runner.state import dollars
from threeclocks.spec.experiment import Arm, Experiment
from threeclocks.spec.providers import Json
from threeclocks.spec.tricks.arm_tricks import ArmTricks
from threeclocks.text import count


def make_plan(
    experiment: Experiment, tasks: Sequence[PlannedTask], warnings: Sequence[str]
) -> Plan:
    return Plan(
        name=experiment.name,
        trials=sum(len(round_.trials) for round_ in schedule(experiment)),
        repeats=experiment.repeats,
        concurrency=experiment.concurrency,
        attempts=experiment.attempts,
        seed=experiment.seed,
        sandbox=experiment.sandbox,
        interleaved=interleaves_arms(experiment),
        limits=experiment.limits.model_dump(),
        budget=_budget_in_words(experiment),
        arms=tuple(_planned_arm(arm) for arm in experiment.arms),
        tasks=tuple(tasks),
        warnings=tuple(warnings),
    )


def _planned_arm(arm: Arm) -> PlannedArm:
    agent = None
    if arm.external_agent:
        agent = arm.external_agent.name or "a command"
    return PlannedArm(
        arm=arm.name,
        model=arm.model.name,
        api=arm.model.api,
        base_url=arm.model.base_url,
        settings=arm.model.settings,
        sub_agents={
            name: model.name for name, model in arm.agents.items() if model is not arm.model
        },
        agent=agent,
        tricks=_planned_tricks(arm.tricks),
        priced=all(is_priced(model) for model in arm.models),
        simulated=any(model.provider.name == "simulated" for model in arm.models),
    )


def _planned_tricks(tricks: ArmTricks) -> Json:
    planned = describe_tricks(tricks)
    if tricks.files:
        planned["files"] = len(tricks.files)
    if tricks.mcp_servers:
        planned["mcp"] = [server.name for server in tricks.mcp_servers]
    return planned


def _budget_in_words(experiment: Experiment) -> str | None:
    """When the budget stops the run, and by how much the work in flight can exceed it."""
    if experiment.limits.budget_usd is None:
        return None
    rule = f"No call starts once {dollars(experiment.limits.budget_usd)} is spent."
    in_flight, arms = max(experiment.concurrency), experiment.arms
    models = [model for arm in arms for model in arm.models]
    if experiment.judge:
        models.append(experiment.judge)
    if any(model.per_hour_usd is not None for model in models):
        return (
            f"{rule} Hardware by the hour counts as each trial ends, so the "
            f"{count(in_flight, 'trial')} in flight can exceed that by their own cost."
        )
    bounds_usd = [usd for model in models if (usd := max_call_usd(model)) is not None]
    if len(bounds_usd) < len(models):
        whose = "its" if in_flight == 1 else "their"
        excess = f"{whose} own cost; 'max_tokens' and 'deployment.context' would bound it"
    else:
        excess = f"at most {dollars(math.ceil(100 * in_flight * max(bounds_usd)) / 100)}"
    if any(arm.external_agent for arm in arms):
        excess += ", and more where someone else's agent makes several or longer calls"
    elif any(arm.tricks.search_mode for arm in arms):
        excess += ", and more where searches run at once"
    return f"{rule} The {count(in_flight, 'call')} in flight can exceed that by {excess}."
