"""What is worth a warning in an experiment, before it runs."""

from collections.abc import Sequence

from threeclocks.models.model_warnings import model_warnings
from threeclocks.models.prices import is_priced
from threeclocks.runner.schedule import interleaves_arms
from threeclocks.sandbox.permissions import Permissions
from threeclocks.spec.experiment import Arm, Experiment
from threeclocks.spec.model import Model
from threeclocks.spec.task import Task
from threeclocks.text import count, listed

PRICE_HINT = "Give it price = { input = …, output = … }, in USD for a million tokens."


def experiment_warnings(experiment: Experiment, permissions: Permissions) -> list[str]:
    """The warnings that need neither a sandbox nor a server."""
    warnings = [warning for arm in experiment.arms for warning in _arm_warnings(arm)]
    warnings += _copied_price_warnings(experiment.arms)
    if experiment.judge:
        warnings += _judge_warnings(experiment.judge, experiment.arms)
    if mined := [task.name for task in experiment.tasks if task.unreviewed]:
        warnings.append(
            f"Nobody has reviewed {count(len(mined), 'mined task')} ({listed(mined, 3)}), and "
            "tests may demand what an instruction does not say. Read each, and set reviewed = true."
        )
    if experiment.sandbox == "local":
        warnings.append("The local sandbox isolates nothing: commands run on this host, as you.")
    trials_per_arm, level = len(experiment.tasks) * experiment.repeats, max(experiment.concurrency)
    if not interleaves_arms(experiment) and trials_per_arm < level:
        warnings.append(
            f"An arm has {count(trials_per_arm, 'trial')}, so it cannot reach a concurrency of "
            f"{level}. Raise 'repeats'."
        )
    warnings += task_limit_warnings(experiment)
    online = [task.name for task in experiment.tasks if task.may_want_network]
    if online and not permissions.network:
        warnings.append(
            f"Harbor would give the network to {count(len(online), 'task')} "
            f"({listed(online, 3)}), and tests that download anything fail without it. "
            "Run 'tasks check' first, or add --allow-network."
        )
    return warnings


def _arm_warnings(arm: Arm) -> list[str]:
    warnings: list[str] = []
    for model in arm.models:
        warnings += model_warnings(model, own_agent=not arm.external_agent)
    warnings += [_about_no_price(model) for model in arm.models if not is_priced(model)]
    return [f"{arm.name}: {warning}" for warning in warnings]


def _judge_warnings(judge: Model, arms: Sequence[Arm]) -> list[str]:
    warnings = model_warnings(judge, own_agent=False)
    if not is_priced(judge):
        warnings.append(_about_no_price(judge))
    if own := [arm.name for arm in arms if judge.id in (model.id for model in arm.models)]:
        warnings.append(
            f"{judge.name} is also the model of {listed(own)}, and may favour its own work."
        )
    return [f"judge: {warning}" for warning in warnings]


def _about_no_price(model: Model) -> str:
    return f"{model.name} has no known price, so no cost is shown. {PRICE_HINT}"


def _copied_price_warnings(arms: Sequence[Arm]) -> list[str]:
    """`like` copies a price even where the arm names another model."""
    models = {arm.name: arm.model for arm in arms}
    return [
        f"{arm.name}: {arm.model.name} has the price of {other.name}, since it is like {arm.like}. "
        "If that is wrong, give it its own, or price = false for the list price."
        for arm in arms
        if (other := models.get(arm.like or ""))
        and other.name != arm.model.name
        and other.table.price
        and other.table.price == arm.model.table.price
    ]


def task_limit_warnings(experiment: Experiment) -> list[str]:
    """A warning if the experiment's time limit is below those that its tasks give themselves."""
    limit_s = experiment.limits.seconds
    own_s = {task.name: _own_limit_s(task) for task in experiment.tasks}
    longer = [f"{name}: {seconds:g} s" for name, seconds in own_s.items() if seconds > limit_s]
    if not longer:
        return []
    return [
        f"limits.seconds is {limit_s:g}, below the time limit of {count(len(longer), 'task')} "
        f"({listed(longer, 3)}), so a trial may be cut short where the task allows more. "
        f"Raise it above {max(own_s.values()):g}."
    ]


def _own_limit_s(task: Task) -> float:
    """The longest of the limits that the task states: for its agent, or for one command."""
    stated = [task.harbor.agent.timeout_sec or 0]
    if "seconds" in task.accept.model_fields_set:
        stated.append(task.accept.seconds)
    return max(stated)
