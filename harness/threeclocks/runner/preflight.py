"""Checking all that can be checked without spending money, and opening what a run needs."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from threeclocks.accept.preflight import check_criteria
from threeclocks.errors import BadInput
from threeclocks.models.endpoint import Endpoint
from threeclocks.models.keys import Credentials, Secrets
from threeclocks.models.prices import is_priced
from threeclocks.models.server_info.context_size import context_warnings
from threeclocks.results.plans import Plan, PlannedTask
from threeclocks.runner.endpoints import open_endpoints
from threeclocks.runner.plan import make_plan
from threeclocks.runner.plan_warnings import PRICE_HINT, experiment_warnings
from threeclocks.sandbox.backends import open_backend
from threeclocks.sandbox.permissions import Permissions
from threeclocks.sandbox.protocol import Backend
from threeclocks.spec.experiment import Experiment
from threeclocks.spec.model import Model


@dataclass(frozen=True)
class RunResources:
    """An experiment that has been checked, with its backend and its endpoints open."""

    experiment: Experiment
    plan: Plan
    backend: Backend
    endpoints: dict[str, list[Endpoint]]  # for each arm, in the order of `Arm.models`
    secrets: Secrets
    judge: Endpoint | None


@asynccontextmanager
async def preflight(
    experiment: Experiment, run_id: str, permissions: Permissions, notify: Callable[[str], None]
) -> AsyncIterator[RunResources]:
    """The run's resources. Raises BadInput for anything that would stop the run.

    The quickest checks come first.
    """
    models = [model for arm in experiment.arms for model in arm.models]
    if experiment.judge:
        models.append(experiment.judge)
    secrets = Secrets()
    for model in models:
        Credentials(model, secrets)  # raises if the key is missing
    if experiment.limits.budget_usd is not None:
        require_prices(models)
    warnings = experiment_warnings(experiment, permissions)
    for task in experiment.tasks:
        await asyncio.to_thread(check_criteria, task)
    async with open_backend(experiment.sandbox, run_id, permissions, notify=notify) as backend:
        for value in backend.permissions.variables.values():
            secrets.add(value)
        tasks = []
        for task in experiment.tasks:
            await backend.check(task)
            image_exists = await backend.is_prepared(task)
            tasks.append(PlannedTask(task.name, image_exists, await backend.recipe_of(task)))
        warnings += await backend.warnings(experiment.tasks)
        stall_seconds = experiment.limits.stall_seconds
        async with open_endpoints(models, experiment.tasks, secrets, stall_seconds) as endpoints:
            for warning in dict.fromkeys(await context_warnings(endpoints)):
                warnings.append(secrets.scrub(warning))
            in_order = iter(endpoints)
            by_arm = {arm.name: [next(in_order) for _ in arm.models] for arm in experiment.arms}
            judge = next(in_order, None)
            plan = make_plan(experiment, tasks, warnings)
            yield RunResources(experiment, plan, backend, by_arm, secrets, judge)


def require_prices(models: list[Model]) -> None:
    for model in models:
        if not is_priced(model):
            raise BadInput(
                f"{model.where}.price: the price of {model.name} is unknown, so "
                f"limits.budget_usd could not be kept. {PRICE_HINT}"
            )
