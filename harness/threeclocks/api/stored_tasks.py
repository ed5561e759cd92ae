"""Finding the tasks of a stored run, as they stand today."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from threeclocks.api.arguments import as_tuple
from threeclocks.errors import BadInput
from threeclocks.spec.catalog import bundled, find_tasks
from threeclocks.spec.experiment import Experiment, reload
from threeclocks.spec.task import Task
from threeclocks.store.queries.records import RunRecord


@dataclass(frozen=True)
class TasksOfRun:
    """Those of a run's tasks that can be found, and the experiment that its file gives today."""

    run_id: str
    tasks: list[Task]
    missing: list[str]
    experiment: Experiment | None
    load_error: BadInput | None  # why there is no experiment, although the run had a file

    def not_found(self) -> BadInput:
        """The error for the first task that is missing."""
        why = f" ({self.load_error})" if self.load_error else ""
        return BadInput(
            f"Run {self.run_id}: its task {self.missing[0]} cannot be found{why}. "
            "Give the folder of its tasks with --tasks."
        )


def tasks_of_run(
    run: RunRecord,
    task_names: Collection[str],
    patterns: Sequence[str] | str | None,
    experiment: Experiment | None = None,
) -> TasksOfRun:
    """Looks in the `patterns` of --tasks or else in the run's file, and then among the bundled.

    An `experiment` takes the place of the run's file.
    """
    load_error = None
    if experiment is None and run.conditions.source:
        try:
            experiment = reload(run.conditions.source, None, {})
        except BadInput as error:
            load_error = error
    tasks: list[Task] = []
    if patterns:
        tasks += find_tasks(as_tuple(patterns), Path.cwd(), "--tasks")
    elif experiment:
        tasks += experiment.tasks
    other_names = set(task_names) - {task.name for task in tasks}
    tasks += find_tasks(sorted(other_names & bundled().keys()), Path.cwd(), "--tasks")
    chosen = {task.name: task for task in tasks if task.name in task_names}
    missing = sorted(set(task_names) - chosen.keys())
    return TasksOfRun(run.run_id, list(chosen.values()), missing, experiment, load_error)
