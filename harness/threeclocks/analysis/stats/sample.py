"""Trials, or their predictions, gathered into the units that are independent of each other."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Generic, Protocol, TypeVar

import numpy as np

from threeclocks.analysis.results import Estimate
from threeclocks.analysis.stats import intervals
from threeclocks.analysis.stats.intervals import Floats
from threeclocks.store.queries.records import TrialRecord


class OfTask(Protocol):
    """A trial, or anything else that is about one task."""

    @property
    def task(self) -> str: ...


T = TypeVar("T", bound=OfTask)


class Sample(Generic[T]):
    """Items in independent units. A unit is a task, or one item under "these tasks only"."""

    def __init__(self, items: Sequence[T], alpha: float = intervals.ALPHA) -> None:
        self.alpha = alpha
        by_task: defaultdict[str, list[T]] = defaultdict(list)
        for item in items:
            by_task[item.task].append(item)
        self.tasks, self.size = len(by_task), len(items)
        self.scope = intervals.scope_of(self.tasks, self.size)
        if self.scope == "these tasks only":
            self.units = [[item] for item in items]
        else:
            self.units = list(by_task.values())

    def sums(self, figure: Callable[[T], float]) -> Floats:
        """The sum of `figure` over each unit."""
        return np.array([sum(map(figure, unit)) for unit in self.units], dtype=float)

    def share(self, part: Callable[[T], float], whole: Callable[[T], float]) -> Estimate:
        """The sum of `part` over the sum of `whole`, with Wilson's interval."""
        return intervals.within(
            self.scope, intervals.wilson_rate(self.sums(part), self.sums(whole), self.alpha)
        )


def accepted_rate(sample: Sample[TrialRecord]) -> Estimate:
    """The share of the trials that were accepted, with Wilson's interval."""
    return sample.share(lambda trial: trial.accepted, lambda _: 1)


def per_accepted(sample: Sample[TrialRecord], spent: Callable[[TrialRecord], float]) -> Estimate:
    """What all the trials spent, for each that was accepted, with a jackknife interval."""
    accepted = sample.sums(lambda trial: trial.accepted)
    estimate = intervals.jackknife_per_accepted(sample.sums(spent), accepted, sample.alpha)
    return intervals.within(sample.scope, estimate)
