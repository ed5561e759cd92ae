"""An experiment with all the files that it needs, packed to travel to a node."""

import io
import tarfile
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from threeclocks.runner.fingerprints import task_fingerprint
from threeclocks.sandbox.folder import check_links
from threeclocks.sandbox.images import upstream
from threeclocks.spec.experiment import Arm, Experiment, with_judge
from threeclocks.spec.model import Model
from threeclocks.spec.task import Task

_COMMITS = "commits.git"


@dataclass(frozen=True)
class ExperimentBundle:
    """An experiment and an archive of its files."""

    experiment: Experiment  # its paths are relative to the archive
    archive: bytes
    fingerprints: dict[str, str]  # of the tasks as the user has them


def pack(experiment: Experiment, nodes: int) -> ExperimentBundle:
    """Bundles the tasks, their commits and CA files. The `nodes` share each rate limit."""
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz", compresslevel=1) as archive:
        with tempfile.TemporaryDirectory(prefix="threeclocks-") as scratch:
            commits = Path(scratch, _COMMITS)
            tasks = [
                _pack_task(task, f"task-{number}", archive, commits)
                for number, task in enumerate(experiment.tasks)
            ]
            if commits.exists():
                archive.add(commits, _COMMITS)
        if experiment.judge:
            judge = _pack_model(experiment.judge, archive, nodes)
            tasks = list(with_judge(tasks, judge, experiment.origin))
        arms = _with_models(experiment.arms, lambda model: _pack_model(model, archive, nodes))
    fingerprints = {task.name: task_fingerprint(task) for task in experiment.tasks}
    packed = replace(experiment, tasks=tuple(tasks), arms=arms)
    return ExperimentBundle(packed, data.getvalue(), fingerprints)


def unpack(bundle: ExperimentBundle, folder: Path) -> Experiment:
    """Extracts a bundle into `folder`, and returns its experiment with paths in there."""
    with tarfile.open(fileobj=io.BytesIO(bundle.archive)) as archive:
        archive.extractall(folder, filter="data")

    def placed(model: Model) -> Model:
        return replace(model, ca_bundle=folder / model.ca_bundle) if model.ca_bundle else model

    experiment = bundle.experiment
    return replace(
        experiment,
        tasks=tuple(
            replace(task, folder=folder / task.folder, judge=task.judge and placed(task.judge))
            for task in experiment.tasks
        ),
        arms=_with_models(experiment.arms, placed),
    )


def _with_models(arms: Sequence[Arm], change: Callable[[Model], Model]) -> tuple[Arm, ...]:
    """The arms, with `change` applied to each of their models."""
    return tuple(
        replace(arm, agents={agent: change(model) for agent, model in arm.agents.items()})
        for arm in arms
    )


def _pack_task(task: Task, name: str, archive: tarfile.TarFile, commits: Path) -> Task:
    check_links(task.folder)
    archive.add(task.folder, name)
    workspace = task.workspace
    if workspace.git and (pin := upstream.pin(task)):
        upstream.copy_commit(pin, commits)
        workspace = workspace.model_copy(update={"git": f"../{_COMMITS}", "commit": pin.key})
    return replace(task, folder=Path(name), workspace=workspace)


def _pack_model(model: Model, archive: tarfile.TarFile, nodes: int) -> Model:
    model = replace(model, callers=nodes)
    if not model.ca_bundle or not model.ca_bundle.is_file():
        return model  # the node says what is wrong with it
    name = f"ca-{len(archive.getnames())}.pem"
    archive.add(model.ca_bundle.resolve(), name)
    return replace(model, ca_bundle=Path(name))
