"""The estimators of a comparison, on these tasks and on tasks like these.

A cell is one task at one level of concurrency. Each cell weighs the same, however many trials an
arm has in it. On these tasks only the repeats within a cell are a sample. On tasks like these, the
tasks are.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from threeclocks.analysis.stats.intervals import (
    ENOUGH_TASKS,
    ENOUGH_UNITS,
    Floats,
    jackknife_error,
    jackknife_replicates,
)
from threeclocks.analysis.stats.sampled import Sampled

Indexes = NDArray[np.intp]

_NO_SPREAD = 1e-9  # a smaller standard error is only the rounding of equal numbers


@dataclass(frozen=True, slots=True)
class Cells:
    """Which cell each of an arm's trials is in. Every cell has at least one."""

    of_trial: Indexes
    tasks: Indexes  # of each cell

    @property
    def sizes(self) -> Indexes:
        return np.bincount(self.of_trial)

    @property
    def has_repeats(self) -> bool:
        """Whether enough cells have two trials for their spread to stand for all the cells'."""
        return 2 * int(np.count_nonzero(self.sizes > 1)) >= len(self.tasks)

    def means(self, values: Floats) -> Floats:
        return np.bincount(self.of_trial, values) / self.sizes

    def by_task(self, values: Floats) -> Floats:
        """For each task, the sum of its cells' means."""
        return np.asarray(np.bincount(self.tasks, self.means(values)), dtype=float)


@dataclass(frozen=True, slots=True)
class TrialValues:
    """A number for each of an arm's trials, and whether the trial was accepted."""

    cells: Cells
    values: Floats
    accepted: Floats


@dataclass(frozen=True, slots=True)
class BothScopes:
    """One estimate, with its sampling error in each scope."""

    these_tasks: Sampled
    tasks_like_these: Sampled


def rate_difference(base: TrialValues, candidate: TrialValues) -> BothScopes:
    """The candidate's accepted rate less the base's."""
    cells = len(base.cells.tasks)
    gained = candidate.cells.by_task(candidate.accepted) - base.cells.by_task(base.accepted)
    estimate = Sampled(float(gained.sum()) / cells, is_log=False)
    between = _between_tasks(estimate, gained, np.bincount(base.cells.tasks))
    within = _within_cells(
        between, (base.cells, base.accepted / cells), (candidate.cells, candidate.accepted / cells)
    )
    trials = min(len(base.accepted), len(candidate.accepted))
    return BothScopes(replace(within, draws=trials), replace(between, draws=len(gained)))


def per_accepted_ratio(base: TrialValues, candidate: TrialValues) -> BothScopes:
    """The ratio of what each arm spent for each accepted trial. Each must have both above 0.

    Between tasks it is a paired jackknife on the log. Within them it is the delta method.
    """
    logs, influences, replicates = [], [], []
    for arm in (base, candidate):
        spent, accepted = arm.cells.by_task(arm.values), arm.cells.by_task(arm.accepted)
        logs.append(math.log(spent.sum() / accepted.sum()))
        influences.append((arm.cells, arm.values / spent.sum() - arm.accepted / accepted.sum()))
        replicates.append(jackknife_replicates(spent, accepted))
    between = Sampled(logs[1] - logs[0], is_log=True)
    tasks = int(base.cells.tasks.max()) + 1
    if tasks >= ENOUGH_TASKS and replicates[0] is not None and replicates[1] is not None:
        error = jackknife_error(replicates[1] - replicates[0])
        between = replace(between, error=error, degrees=tasks - 1, draws=tasks)
    acceptances = min(float(base.accepted.sum()), float(candidate.accepted.sum()))
    return BothScopes(replace(_within_cells(between, *influences), draws=acceptances), between)


def geometric_mean_ratio(base: TrialValues, candidate: TrialValues) -> BothScopes:
    """The geometric mean over the tasks of the ratio of the arms' values, which are all above 0."""
    base_logs, candidate_logs = np.log(base.values), np.log(candidate.values)
    cells_in_task = np.bincount(base.cells.tasks)
    sums = candidate.cells.by_task(candidate_logs) - base.cells.by_task(base_logs)
    cells = len(base.cells.tasks)
    estimate = Sampled(float(sums.sum()) / cells, is_log=True)
    between = _between_tasks(estimate, sums, cells_in_task, least_tasks=ENOUGH_UNITS)
    within = _within_cells(
        between, (base.cells, base_logs / cells), (candidate.cells, candidate_logs / cells)
    )
    trials = min(len(base_logs), len(candidate_logs))
    if trials < ENOUGH_UNITS:
        within = estimate
    elif within.error is not None and within.error < _NO_SPREAD:
        within = replace(within, draws=trials)
    return BothScopes(within, between)


def _between_tasks(
    estimate: Sampled, sums: Floats, cells_in_task: Indexes, least_tasks: int = ENOUGH_TASKS
) -> Sampled:
    """The error of a mean over cells, from how the tasks' sums differ. It is a paired t test."""
    tasks = len(sums)
    if tasks < least_tasks:
        return estimate
    residuals = (sums - cells_in_task * estimate.value) / cells_in_task.mean()
    error = float(residuals.std(ddof=1)) / math.sqrt(tasks)
    return replace(estimate, error=error, degrees=tasks - 1)


def _within_cells(between: Sampled, *arms: tuple[Cells, Floats]) -> Sampled:
    """The error of a sum of cells' means, from how the repeats of each cell differ.

    With one repeat nothing shows that, and the error `between` tasks, which contains it, stands in.
    """
    if not all(cells.has_repeats for cells, _ in arms):
        return between
    parts, sizes = [], []
    for cells, values in arms:
        n = cells.sizes
        squares = np.bincount(cells.of_trial, (values - cells.means(values)[cells.of_trial]) ** 2)
        variances = squares / np.maximum(n - 1, 1)
        variances[n == 1] = variances[n > 1].mean()
        parts.append(variances / n)
        sizes.append(n)
    part, n = np.concatenate(parts), np.concatenate(sizes)
    error, most_degrees = math.sqrt(part.sum()), float((n - 1).sum())
    if error < _NO_SPREAD:
        return replace(between, error=0.0, degrees=most_degrees, draws=math.inf)
    # Welch's degrees of freedom, which are few where a few cells hold most of the variance.
    degrees = float(part.sum() ** 2 / (part**2 / (n + 1)).sum()) - 2
    return replace(between, error=error, degrees=min(max(degrees, 1), most_degrees), draws=math.inf)
