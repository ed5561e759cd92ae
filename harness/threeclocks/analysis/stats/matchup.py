"""Two arms' trials on the tasks that both ran, and each figure of one against the other."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from threeclocks.analysis.stats import intervals, two_arms
from threeclocks.analysis.stats.intervals import Floats
from threeclocks.analysis.stats.sampled import Contrast, Sampled
from threeclocks.analysis.stats.two_arms import BothScopes, Cells, TrialValues
from threeclocks.spans.conditions import DecisionScope
from threeclocks.store.queries.records import TrialRecord

Block = tuple[str, int, int]  # task, repeat and concurrency
Cell = tuple[str, int]  # task and concurrency

FigureName = Literal[
    "time_per_accepted_ratio",
    "agent_per_accepted_ratio",
    "cost_per_accepted_ratio",
    "accepted_rate_diff",
    "task_ratio",
    "agent_ratio",
]
FIGURE_NAMES: tuple[FigureName, ...] = get_args(FigureName)

# What each ratio is of, as a column of an arm's table of trials.
_ACCEPTED, _TASK_S, _AGENT_S, _COST_USD = range(4)
_PER_ACCEPTED = {
    "time_per_accepted_ratio": _TASK_S,
    "agent_per_accepted_ratio": _AGENT_S,
    "cost_per_accepted_ratio": _COST_USD,
}
_WHERE_ACCEPTED = {"task_ratio": _TASK_S, "agent_ratio": _AGENT_S}


class Missing(NamedTuple):
    """The trials that an arm was planned to have and lacks, and the most that one may take."""

    blocks: Collection[Block] = ()
    time_limit_s: float | None = None


@dataclass(frozen=True, slots=True)
class _ArmTable:
    """A row for each trial, with what is unknown as good for the arm as can be, and as bad."""

    cells: Cells
    best: Floats
    worst: Floats

    def at_best(self, column: int) -> TrialValues:
        return TrialValues(self.cells, self.best[:, column], self.best[:, _ACCEPTED])

    def at_worst(self, column: int) -> TrialValues:
        return TrialValues(self.cells, self.worst[:, column], self.worst[:, _ACCEPTED])

    def is_known(self, column: int) -> bool:
        columns = [_ACCEPTED, column]
        return bool((self.best[:, columns] == self.worst[:, columns]).all())


def by_block(trials: Iterable[TrialRecord]) -> dict[Block, TrialRecord]:
    """The trial that counts in each block. If a resumed run made another, the last one stands."""
    return {
        (trial.task, trial.repeat, trial.concurrency): trial for trial in trials if trial.counts
    }


def cell_of(trial: TrialRecord) -> Cell:
    return trial.task, trial.concurrency


class Matchup:
    """All of two arms' trials in the cells that both have. Missing ones count as unknown."""

    def __init__(
        self,
        base: Iterable[TrialRecord],
        candidate: Iterable[TrialRecord],
        missing: tuple[Missing, Missing] = (Missing(), Missing()),
    ) -> None:
        arms = [list(by_block(trials).values()) for trials in (base, candidate)]
        base_cells, candidate_cells = (
            {*map(cell_of, trials), *((task, level) for task, _, level in lacks.blocks)}
            for trials, lacks in zip(arms, missing, strict=True)
        )
        self.cells = sorted(base_cells & candidate_cells)
        index = {cell: number for number, cell in enumerate(self.cells)}
        self.base, self.candidate = (
            [trial for trial in trials if cell_of(trial) in index] for trials in arms
        )
        self.left_out_trials = sum(map(len, arms)) - len(self.base) - len(self.candidate)
        self.tasks = len({task for task, _ in self.cells})
        self._tables = (
            _table(self.base, missing[0], index),
            _table(self.candidate, missing[1], index),
        )
        self.trials_each = min(len(table.best) for table in self._tables)
        self.scope = intervals.scope_of(self.tasks, self.trials_each)
        self._contrasts: dict[FigureName, dict[DecisionScope, Contrast]] = {}

    @property
    def repeats(self) -> int:
        """How many trials an arm has in a typical cell."""
        return max(round(self.trials_each / max(len(self.cells), 1)), 1)

    @property
    def has_repeats(self) -> bool:
        return all(table.cells.has_repeats for table in self._tables)

    @property
    def repeats_are_alike(self) -> bool:
        """Whether all the trials of each arm and cell have one verdict and one time."""
        return all(
            len({(cell_of(trial), trial.accepted, trial.task_s) for trial in trials})
            == len(self.cells)
            for trials in (self.base, self.candidate)
        )

    @property
    def is_balanced(self) -> bool:
        """Whether each arm has the same number of trials in all its cells."""
        return all(len(set(table.cells.sizes)) == 1 for table in self._tables)

    @property
    def accepted_rates(self) -> tuple[float, float]:
        """The base's and the candidate's. There must be a cell."""
        base, candidate = (
            float(table.cells.means(table.worst[:, _ACCEPTED]).mean()) for table in self._tables
        )
        return base, candidate

    @cached_property
    def tasks_both_passed(self) -> int:
        return len({self.cells[cell][0] for cell in self._cells_both_passed(_TASK_S)})

    def contrast(self, name: FigureName, scope: DecisionScope) -> Contrast:
        """The figure, with no interval where the sample is too small for that scope."""
        if name not in self._contrasts:
            self._contrasts[name] = self._both_scopes(name)
        contrast = self._contrasts[name][scope]
        if self.scope is None or (scope == "tasks-like-these" and self.scope != "tasks like these"):
            return Contrast(contrast.is_ratio, contrast.value)
        return contrast

    def _both_scopes(self, name: FigureName) -> dict[DecisionScope, Contrast]:
        base, candidate = self._tables
        is_ratio = name != "accepted_rate_diff"
        least: BothScopes | None = None
        most: BothScopes | None = None
        value = None
        if not self.cells:
            return dict.fromkeys(get_args(DecisionScope), Contrast(is_ratio))
        if name in _WHERE_ACCEPTED:
            least = most = self._where_accepted(_WHERE_ACCEPTED[name])
            value = math.exp(least.these_tasks.value) if least else None
        elif name in _PER_ACCEPTED:
            column = _PER_ACCEPTED[name]
            least = _ratio_bound(base.at_worst(column), candidate.at_best(column), is_upper=False)
            most = _ratio_bound(base.at_best(column), candidate.at_worst(column), is_upper=True)
            if base.is_known(column) and candidate.is_known(column):
                value = _plain_ratio(base.at_best(column), candidate.at_best(column))
        else:
            least = two_arms.rate_difference(base.at_best(_ACCEPTED), candidate.at_worst(_ACCEPTED))
            most = two_arms.rate_difference(base.at_worst(_ACCEPTED), candidate.at_best(_ACCEPTED))
            value = least.these_tasks.value if least == most else None
        return {
            scope: Contrast(is_ratio, value, _in_scope(least, scope), _in_scope(most, scope))
            for scope in get_args(DecisionScope)
        }

    def _cells_both_passed(self, column: int) -> two_arms.Indexes:
        base, candidate = (table.cells.of_trial[_passed(table, column)] for table in self._tables)
        return np.array(sorted(set(base.tolist()) & set(candidate.tolist())), dtype=np.intp)

    def _where_accepted(self, column: int) -> BothScopes | None:
        """The ratio of a clock over the accepted trials, in the cells where both arms have one."""
        shared = self._cells_both_passed(column)
        if not shared.size:
            return None
        arms = []
        for table in self._tables:
            rows = _passed(table, column) & np.isin(table.cells.of_trial, shared)
            _, tasks = np.unique(table.cells.tasks[shared], return_inverse=True)
            cells = Cells(np.searchsorted(shared, table.cells.of_trial[rows]), tasks)
            arms.append(TrialValues(cells, table.best[rows, column], table.best[rows, _ACCEPTED]))
        return two_arms.geometric_mean_ratio(*arms)


def _in_scope(estimate: BothScopes | None, scope: DecisionScope) -> Sampled | None:
    if estimate is None:
        return None
    return estimate.these_tasks if scope == "these-tasks" else estimate.tasks_like_these


def _table(trials: Sequence[TrialRecord], missing: Missing, index: dict[Cell, int]) -> _ArmTable:
    highest_usd = max((trial.cost_usd or 0 for trial in trials), default=0)
    longest_s = max((trial.task_s for trial in trials), default=0)
    cells, best, worst = [], [], []
    for trial in trials:
        cost_usd = trial.cost_usd or 0.0
        most_usd = cost_usd
        if trial.unpriced_calls:
            most_usd += trial.unpriced_calls * highest_usd if trial.has_cost_bound else math.inf
        unknown_s = math.inf if trial.untimed else 0
        cells.append(index[cell_of(trial)])
        best.append((trial.accepted, trial.task_s, trial.agent_s, cost_usd))
        worst.append(
            (trial.accepted, trial.task_s + unknown_s, trial.agent_s + unknown_s, most_usd)
        )
    limit_s = max(missing.time_limit_s or math.inf, longest_s)
    for task, _, level in missing.blocks:
        if (task, level) in index:
            cells.append(index[task, level])
            best.append((True, 0, 0, 0))
            worst.append((False, limit_s, limit_s, math.inf))
    _, tasks = np.unique([task for task, _ in index], return_inverse=True)
    return _ArmTable(
        Cells(np.array(cells, dtype=np.intp), tasks),
        np.array(best, dtype=float).reshape(-1, 4),
        np.array(worst, dtype=float).reshape(-1, 4),
    )


def _passed(table: _ArmTable, column: int) -> NDArray[np.bool_]:
    """Which trials were accepted, and have a time above 0."""
    return (table.worst[:, _ACCEPTED] > 0) & (table.best[:, column] > 0)


def _plain_ratio(base: TrialValues, candidate: TrialValues) -> float | None:
    """None if either arm had nothing accepted, or the base spent nothing."""
    if not (base.accepted.any() and candidate.accepted.any() and base.values.any()):
        return None
    of_base, of_candidate = (
        float(arm.cells.means(arm.values).sum() / arm.cells.means(arm.accepted).sum())
        for arm in (base, candidate)
    )
    return of_candidate / of_base


def _ratio_bound(base: TrialValues, candidate: TrialValues, *, is_upper: bool) -> BothScopes | None:
    """The estimate from which one end of a ratio per accepted task follows, if there is one."""
    favoured, disfavoured = (base, candidate) if is_upper else (candidate, base)
    if not np.isfinite(disfavoured.values).all() or not disfavoured.accepted.any():
        return None
    if not (base.values.any() and candidate.values.any()):
        return _ratio_with_a_free_arm(base, candidate) if favoured.accepted.any() else None
    plain = two_arms.per_accepted_ratio(base, candidate) if favoured.accepted.any() else None
    if plain and plain.tasks_like_these.error is not None:
        return plain
    # An arm that passed too few tasks for an interval is taken at its highest likely rate.
    generous = replace(favoured, accepted=np.full(len(favoured.accepted), _best_rate(favoured)))
    arms = (generous, candidate) if is_upper else (base, generous)
    bound = two_arms.per_accepted_ratio(*arms)
    if plain and plain.these_tasks.error is not None:
        return replace(bound, these_tasks=plain.these_tasks)
    return bound


def _best_rate(arm: TrialValues) -> float:
    """The upper end of the arm's accepted rate."""
    trials = arm.cells.by_task(np.ones(len(arm.accepted)))
    return intervals.wilson_rate(arm.cells.by_task(arm.accepted), trials).high or 1.0


def _ratio_with_a_free_arm(base: TrialValues, candidate: TrialValues) -> BothScopes:
    """No sample can change that ratio. Two free arms cost the same."""
    log_ratio = 0.0
    if base.values.any():
        log_ratio = -math.inf
    elif candidate.values.any():
        log_ratio = math.inf
    certain = Sampled(log_ratio, is_log=True, error=0.0)
    return BothScopes(certain, certain)
