"""A whole experiment with no key and no model."""

import asyncio
import importlib
from pathlib import Path
from typing import TYPE_CHECKING

from threeclocks.api import blocking
from threeclocks.api.progress import Progress
from threeclocks.errors import BadInput
from threeclocks.places import DEFAULT_DB
from threeclocks.runner.run_writer import new_run_id
from threeclocks.sandbox.backends import open_backend
from threeclocks.sandbox.waiting import run_together
from threeclocks.spec.experiment import Experiment, load_experiment
from threeclocks.store import database

if TYPE_CHECKING:
    from threeclocks.analysis.run.summary import Report

FILE = Path(__file__).with_suffix(".toml")
# Just after an install these take seconds to compile, so that is done while the engine builds.
_IMPORTED_MEANWHILE = (
    "threeclocks.api.run",
    "openai",
    "threeclocks.servers.simulated.server",
    "threeclocks.api.html",
)


def run_demo(
    *, db: Path | str = DEFAULT_DB, progress: bool = False, sandbox: str = "docker"
) -> "Report":
    """Runs two simulated models on three bundled tasks.

    It uses local folders if `sandbox` is "local", or if Docker cannot be used.
    """
    database.check(Path(db))
    experiment, display = load_experiment(FILE, {"sandbox": sandbox}), Progress(progress)
    if experiment.sandbox == "docker":
        try:
            blocking.run(_make_images(experiment, display))
        except BadInput as error:
            # Safe here alone, where every command is from our own scripts.
            display.notify(f"Docker cannot be used, so the demo uses the local sandbox. {error}")
            experiment = load_experiment(FILE, {"sandbox": "local"})
    from threeclocks.api.run import run_experiment

    return run_experiment(experiment, db=db, progress=progress, command="threeclocks demo")


async def _make_images(experiment: Experiment, display: Progress) -> None:
    """Makes all the tasks' images at once. Raises BadInput if Docker cannot."""
    async with open_backend("docker", new_run_id(), notify=display.notify) as backend:
        builds = [backend.prepare(task) for task in experiment.tasks]
        await run_together([*builds, asyncio.to_thread(_import_the_rest)])


def _import_the_rest() -> None:
    for module in _IMPORTED_MEANWHILE:
        importlib.import_module(module)
