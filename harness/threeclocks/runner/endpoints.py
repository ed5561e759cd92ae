"""Opening the endpoints of a run's models, the simulated ones included."""

import gc
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace

from threeclocks.models.endpoint import Endpoint
from threeclocks.models.http.sdk import import_sdks
from threeclocks.models.keys import Secrets
from threeclocks.servers.simulated.model import SimulatedModel
from threeclocks.servers.simulated.process import in_background
from threeclocks.servers.simulated.scripts import load_scripts
from threeclocks.spec.model import Model
from threeclocks.spec.task import Task


@asynccontextmanager
async def open_endpoints(
    models: Sequence[Model], tasks: Sequence[Task], secrets: Secrets, stall_seconds: float
) -> AsyncIterator[list[Endpoint]]:
    """An endpoint for each model, in order. It sends nothing.

    Raises BadInput if a key, a package or a script is missing.
    """
    simulated = {}
    for index, model in enumerate(models):
        if simulation := model.simulation:
            scripts = load_scripts(tasks, simulation.script, f"{model.where}.simulate.script")
            simulated[index] = SimulatedModel(simulation, scripts)
    async with AsyncExitStack() as stack:
        # The SDKs make a million objects as they load. Collecting among them takes a third of
        # that time, and later on would stall the loop for a tenth of a second at a stretch.
        gc.disable()
        try:
            served = list(models)
            if simulated:
                server = in_background(list(simulated.values()), lambda: import_sdks(models))
                for index, url in zip(simulated, stack.enter_context(server), strict=True):
                    path = "" if models[index].api == "anthropic" else "/v1"
                    served[index] = replace(models[index], base_url=url + path)
            endpoints = [Endpoint(model, secrets, stall_seconds) for model in served]
            for endpoint in endpoints:
                await stack.enter_async_context(endpoint)
            gc.freeze()
            stack.callback(gc.unfreeze)
        finally:
            gc.enable()
        yield endpoints
