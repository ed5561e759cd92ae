"""What `--dry-run` prints: the plan of an experiment or of a probe."""

import json
from collections.abc import Sequence

from threeclocks.analysis import units
from threeclocks.analysis.command_results import ForecastPlan
from threeclocks.analysis.results import SIMULATED
from threeclocks.report.document import (
    BlankLine,
    Block,
    Column,
    Document,
    Heading,
    Paragraph,
    Table,
    Warnings,
)
from threeclocks.report.views.common import next_command
from threeclocks.results.plans import PlannedArm, PlannedTask, ProbedArm, ProbePlan
from threeclocks.text import count


def plan_view(plan: ForecastPlan, command: Sequence[str]) -> Document:
    """`command` has the arguments that would start the run."""
    arm_columns: list[Column[PlannedArm]] = [
        Column("arm", _arm_name, is_text=True),
        Column("model", _models, is_text=True),
        Column("endpoint", _endpoint, is_text=True),
        Column("settings", _settings, is_text=True),
    ]
    task_columns: list[Column[PlannedTask]] = [
        Column("task", lambda task: task.task, is_text=True),
        Column("image", _image, is_text=True),
    ]
    limits = [f"{name} {value:g}" for name, value in plan.limits.items() if value is not None]
    blocks: list[Block] = [
        Heading([plan.name, "dry run"], simulated=any(arm.simulated for arm in plan.arms)),
        Paragraph(_design(plan)),
        *(Paragraph(sentence) for sentence in plan.changes),
        Paragraph(f"Limits: {', '.join(limits)}.", "quiet"),
    ]
    if plan.budget:
        blocks.append(Paragraph(plan.budget, "quiet"))
    blocks += [
        BlankLine(),
        *(Paragraph(sentence) for sentence in plan.forecast.sentences),
        BlankLine(),
        Table(arm_columns, plan.arms),
        BlankLine(),
        Table(task_columns, plan.tasks),
        Warnings(plan.warnings),
        next_command(*command),
    ]
    return Document(blocks, json_value=plan.to_dict)


def probe_extent(plan: ProbePlan) -> str:
    """The calls and their estimated cost, in a line."""
    arms = plan.arms
    estimates_usd = [arm.estimated_usd for arm in arms if arm.estimated_usd is not None]
    costs = [f"about {units.usd(sum(estimates_usd))}"] if estimates_usd else []
    for arm in arms:
        if arm.estimated_usd is None:
            rate = arm.per_hour_usd
            cost = "an unknown cost" if rate is None else f"{units.usd(rate)} an hour"
            costs.append(f"{cost} for {arm.name}" if len(arms) > 1 else cost)
    line = f"{count(plan.calls, 'call')}, at {' plus '.join(costs)}"
    if any(arm.simulated for arm in arms):
        line += f" ({SIMULATED})"
    return line


def probe_plan_view(plan: ProbePlan, command: Sequence[str]) -> Document:
    """`command` has the arguments that would start it."""
    columns: list[Column[ProbedArm]] = [
        Column("arm", lambda arm: arm.name, is_text=True),
        Column("model", lambda arm: arm.model, is_text=True),
        Column("endpoint", lambda arm: arm.base_url or arm.api, is_text=True),
        Column("calls", lambda arm: f"{arm.calls:,}"),
        Column("estimate", _estimate),
    ]
    sizes = [f"{size} in, up to {cap:,} out" for size, cap in plan.output_tokens.items()]
    workload = (
        f"Tokens: {'; '.join(sizes)}. Streams: {' then '.join(map(str, plan.concurrency))}, with "
        f"{count(plan.samples, 'call')} each. The estimate has every reply reach its cap."
    )
    blocks: list[Block] = [
        Heading([plan.name, "dry run"], simulated=any(arm.simulated for arm in plan.arms)),
        Paragraph(f"{probe_extent(plan)}."),
        Paragraph(workload, "quiet"),
        BlankLine(),
        Table(columns, plan.arms),
        Warnings(plan.warnings),
        next_command(*command),
    ]
    return Document(blocks, json_value=plan.to_dict)


def _design(plan: ForecastPlan) -> str:
    factors = [
        count(len(plan.tasks), "task"),
        count(len(plan.arms), "arm"),
        count(plan.repeats, "repeat"),
    ]
    if len(plan.concurrency) > 1:
        factors.append(f"{len(plan.concurrency)} levels")
    order = "arms interleaved by block" if plan.interleaved else "each arm alone, in turns"
    trials, grid = count(plan.trials, "trial"), " × ".join(factors)
    size = f"{trials}: {grid}"
    if plan.run:
        size = f"{trials} beside the {plan.stored_trials:,} that run {plan.run} has, for {grid}"
    if plan.until_decided:
        size = f"Until decided, at most {size}"
    return (
        f"{size}. "
        f"{', '.join(map(str, plan.concurrency))} at once in {plan.sandbox} sandboxes, {order}, "
        f"seed {plan.seed}, up to {count(plan.attempts, 'attempt')} each."
    )


def _arm_name(arm: PlannedArm) -> str:
    return f"{arm.arm} ({arm.agent})" if arm.agent else arm.arm


def _models(arm: PlannedArm) -> str:
    sub_agents = [f"{agent}: {model}" for agent, model in arm.sub_agents.items()]
    return ", ".join([arm.model, *sub_agents])


def _endpoint(arm: PlannedArm) -> str:
    return f"{arm.api} {arm.base_url}" if arm.base_url else arm.api


def _settings(arm: PlannedArm) -> str:
    keys = arm.settings | arm.tricks
    return " ".join(f"{name}={json.dumps(value)}" for name, value in keys.items())


def _image(task: PlannedTask) -> str:
    return "exists" if task.image_exists else "is made first"


def _estimate(arm: ProbedArm) -> str:
    return "by the hour" if arm.per_hour_usd is not None else units.usd(arm.estimated_usd)
