"""An arm's runs, and the choice of those that share enough tasks to be set side by side."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from threeclocks.store.queries.compare import Work
from threeclocks.store.queries.records import RunRecord, TrialRecord


class TaskVersion(NamedTuple):
    """A task as it stood. Results that came from elsewhere have only its name."""

    name: str
    fingerprint: str | None
    recipe: str | None


@dataclass(frozen=True, eq=False)
class ArmInRun:
    """An arm's trials that count in one run, at one level of concurrency. There is at least one."""

    run: RunRecord
    live: bool
    trials: Sequence[TrialRecord]
    work: Mapping[str, Work]  # these three by trial id
    first_outputs_s: Mapping[str, Sequence[float]]
    generations_s: Mapping[str, Sequence[float]]
    answering_models: Sequence[str]  # the names that the provider gave in its replies

    @property
    def started_at(self) -> datetime:
        return self.trials[0].started_at or self.run.started_at

    @cached_property
    def tasks(self) -> set[TaskVersion]:
        return {self._version_of(trial) for trial in self.trials}

    def trials_on(self, tasks: Set[TaskVersion]) -> list[TrialRecord]:
        return [trial for trial in self.trials if self._version_of(trial) in tasks]

    def fingerprint(self, key: str) -> str | None:
        """One that all of the arm's trials have alike, such as "arm" or "tools"."""
        return self.work[self.trials[-1].trial_id].fingerprints.get(key)

    def _version_of(self, trial: TrialRecord) -> TaskVersion:
        fingerprints = self.work[trial.trial_id].fingerprints
        return TaskVersion(trial.task, fingerprints.get("task"), fingerprints.get("recipe"))


def sharing_most(runs: Sequence[ArmInRun]) -> tuple[list[ArmInRun], set[TaskVersion]]:
    """The runs to follow, in the order given, and the tasks that they all have.

    Were all runs kept, one trial run of a single task would leave the others nothing to share. So
    each run in turn is joined by those that keep half its tasks, and the largest group wins.
    """
    newest_first = runs[::-1]
    groups = [_joining(anchor, newest_first) for anchor in newest_first]
    members, tasks = max(groups, key=lambda group: (len(group[0]) > 1, _size(*group)))
    return [run for run in runs if run in members], tasks


def _joining(anchor: ArmInRun, runs: Sequence[ArmInRun]) -> tuple[set[ArmInRun], set[TaskVersion]]:
    members, tasks = {anchor}, anchor.tasks
    for run in runs:
        if 2 * len(tasks & run.tasks) >= len(anchor.tasks):
            members.add(run)
            tasks = tasks & run.tasks
    if len(members) == 1:  # a few shared tasks are still better than none
        for run in runs:
            if tasks & run.tasks:
                members.add(run)
                tasks = tasks & run.tasks
    return members, tasks


def _size(members: Set[ArmInRun], tasks: Set[TaskVersion]) -> int:
    return len(members) * len(tasks)


def left_out_tasks(runs: Sequence[ArmInRun], shared: Set[TaskVersion]) -> dict[str, str]:
    """The other tasks of these runs, each with the reason."""
    names_in_runs = [{task.name for task in run.tasks} for run in runs]
    others = set.union(*names_in_runs) - {task.name for task in shared}
    in_all = set.intersection(*names_in_runs)
    return {
        name: "the task changed" if name in in_all else "not every run has trials"
        for name in sorted(others)
    }
