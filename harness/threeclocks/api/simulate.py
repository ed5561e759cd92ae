"""The simulated model as a server."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from threeclocks.api.arguments import as_tuple
from threeclocks.servers.simulated.model import SimulatedModel
from threeclocks.servers.simulated.process import in_background
from threeclocks.servers.simulated.scripts import load_scripts
from threeclocks.spec.arm import Simulation
from threeclocks.spec.catalog import find_tasks
from threeclocks.spec.files import validate


@contextmanager
def simulate(
    *,
    ttft: float = 0.5,
    tokens_per_s: float = 100,
    script: str = "careful",
    tasks: str | Sequence[str] = "*",
    slots: int | None = None,
    faults: str | Sequence[str] = (),
    input_tokens_per_s: float | None = None,
    context: int | None = None,
) -> Iterator[str]:
    """Serves a simulated model in the background, and gives its URL, without /v1."""
    model = simulated_model(
        tasks,
        ttft=ttft,
        tokens_per_s=tokens_per_s,
        input_tokens_per_s=input_tokens_per_s,
        context=context,
        script=script,
        slots=slots,
        faults=faults,
    )
    with in_background([model]) as (url,):
        yield url


def simulated_model(tasks: str | Sequence[str], **keys: object) -> SimulatedModel:
    """The model that `simulate` serves, with its options checked and its scripts loaded."""
    loaded_tasks = find_tasks(as_tuple(tasks), Path.cwd(), "simulate: tasks")
    simulation = validate(Simulation, keys, "simulate")
    return SimulatedModel(
        simulation, load_scripts(loaded_tasks, simulation.script, "simulate: script")
    )
