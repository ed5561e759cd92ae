"""Opening an experiment's judge by itself, for a command that calls no arm's model."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from threeclocks.models.endpoint import Endpoint
from threeclocks.models.keys import Secrets
from threeclocks.runner.endpoints import open_endpoints
from threeclocks.runner.preflight import require_prices
from threeclocks.spec.experiment import Experiment


@asynccontextmanager
async def open_judge(
    experiment: Experiment | None, secrets: Secrets
) -> AsyncIterator[Endpoint | None]:
    """The judge's endpoint, or None if there is no judge.

    It sends nothing, and raises BadInput if a key or a needed price is missing.
    """
    if experiment is None or experiment.judge is None:
        yield None
        return
    if experiment.limits.budget_usd is not None:
        require_prices([experiment.judge])
    stall_seconds = experiment.limits.stall_seconds
    async with open_endpoints([experiment.judge], (), secrets, stall_seconds) as endpoints:
        yield endpoints[0]
