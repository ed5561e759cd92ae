"""Intervals of one arm that hold at our sizes: a handful of tasks, each repeated a few times.

Repeats of one task are alike, so each function takes one figure for each independent unit: a task,
or a block (one repeat of one task). The usual bootstrap finds a difference between identical arms
far too often at these sizes. `python -m bench.statistics` measures how often each interval holds.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from threeclocks.analysis.results import Distribution, Estimate, Scope
from threeclocks.analysis.stats import student_t
from threeclocks.spans.conditions import DecisionScope

Floats = NDArray[np.float64]

ALPHA = 0.05  # how often an interval may miss, unless the run was looked at more than once
ENOUGH_TASKS = 5  # for intervals about "tasks like these"
ENOUGH_BLOCKS = 6  # for intervals about "these tasks only"
ENOUGH_UNITS = 3  # with an acceptance, for an interval on a time or a cost
ENOUGH_FOR_P95 = 60  # samples
MARGIN = 0.05  # two arms are the "same" if the whole interval is this near to no difference


def distribution(samples: Floats | Sequence[float | None]) -> Distribution:
    """The median, 95th percentile and maximum of the samples that are known."""
    values = np.asarray(samples, dtype=float)
    values = np.sort(values[np.isfinite(values)])  # None became NaN
    if not values.size:
        return Distribution()
    # This is `np.quantile` by its definition, which is many times quicker for a small sample.
    ranks = np.array((0.5, 0.95, 1)) * (values.size - 1)
    p50, p95, most = map(float, np.interp(ranks, np.arange(values.size), values))
    return Distribution(values.size, p50, p95 if values.size >= ENOUGH_FOR_P95 else None, most)


def scope_of(tasks: int, blocks: int) -> Scope | None:
    """What intervals from a sample of this size can be about. None if it is too small for any."""
    if tasks >= ENOUGH_TASKS:
        return "tasks like these"
    if blocks >= ENOUGH_BLOCKS:
        return "these tasks only"
    return None


def widest_scope(scope: Scope | None) -> DecisionScope:
    """The widest scope in which a sample can decide, given what `scope_of` says of it."""
    return "tasks-like-these" if scope == "tasks like these" else "these-tasks"


def wilson_rate(accepted: Floats, trials: Floats, alpha: float = ALPHA) -> Estimate:
    """The accepted rate with Wilson's score interval, for the effective sample size.

    That size is how many independent trials would vary as much as the units do. The interval is
    then widened by the rule of three.
    """
    units, total = len(trials), float(trials.sum())
    if not total:
        return Estimate()
    p = float(accepted.sum()) / total
    if units < 2:
        return Estimate(p)
    variance = _variance_of_share(accepted, trials)
    if p in (0, 1):
        effective_size = float(units)
    elif variance:
        effective_size = min(max(p * (1 - p) / variance, units), total)
    else:
        effective_size = total
    k = t_quantile(1 - alpha / 2, units) ** 2 / effective_size  # z² / n in the textbook's formula
    centre = (p + k / 2) / (1 + k)
    half_width = math.sqrt(k * p * (1 - p) + k * k / 4) / (1 + k)
    # However often the units were repeated, a kind that always fails, or passes, may be missing.
    unseen = rule_of_three(units, alpha)
    if_unseen_fail = p * (1 - unseen)
    low = min(centre - half_width, if_unseen_fail)
    high = max(centre + half_width, if_unseen_fail + unseen)
    return Estimate(p, 0.0 if p == 0 else low, 1.0 if p == 1 else high)


def jackknife_per_accepted(spent: Floats, accepted: Floats, alpha: float = ALPHA) -> Estimate:
    """One arm's time or cost per accepted task, with a jackknife interval on its log.

    The upper limit is twice as far from the estimate as the lower, because a small sample usually
    lacks the most expensive tasks. The interval is then widened by the rule of three.
    """
    if not accepted.sum():
        return Estimate()
    value = float(spent.sum() / accepted.sum())
    if value == 0 and np.count_nonzero(accepted) >= ENOUGH_UNITS:  # the model is free
        return Estimate(0.0, 0.0, 0.0)
    replicates = jackknife_replicates(spent, accepted)
    if replicates is None:
        return Estimate(value)
    half_width = t_quantile(1 - alpha / 2, len(spent)) * jackknife_error(replicates)
    estimate = Estimate(value, value * math.exp(-half_width), value * math.exp(2 * half_width))
    return _widened_by_rule_of_three(estimate, len(spent), alpha)


def jackknife_ratio(base: tuple[Floats, Floats], candidate: tuple[Floats, Floats]) -> Estimate:
    """A prediction against what was measured, per accepted task, with a paired jackknife interval.

    Each side is what it spent and how many were accepted, for the same units. A few expensive
    units dominate each sum, so it takes the 0.99 quantile to cover 95%.
    """
    of_base, of_candidate = jackknife_per_accepted(*base), jackknife_per_accepted(*candidate)
    if not of_base.value or of_candidate.value is None:
        return Estimate()
    ratio = of_candidate.value / of_base.value
    base_replicates = jackknife_replicates(*base)
    candidate_replicates = jackknife_replicates(*candidate)
    if base_replicates is not None and of_candidate.high == 0:  # the candidate is free
        return Estimate(0.0, 0.0, 0.0)
    if base_replicates is None or candidate_replicates is None:
        return Estimate(ratio)
    standard_error = jackknife_error(candidate_replicates - base_replicates)
    return _symmetric_in_log(ratio, t_quantile(0.99, len(base_replicates)) * standard_error)


def rule_of_three(units: float, alpha: float = ALPHA) -> float:
    """The largest share of a kind of unit that so many draws still all miss, with chance `alpha`.

    This is the exact form of the rule of three, and at 5% it is about 3 ÷ units.
    """
    return 1 - math.exp(-rule_of_three_log(units, alpha))


def rule_of_three_log(units: float, alpha: float = ALPHA) -> float:
    """What failing on that unseen share would add to the log of a figure per accepted task."""
    return -math.log(alpha) / units


def _widened_by_rule_of_three(estimate: Estimate, units: int, alpha: float) -> Estimate:
    """Widens a figure per accepted task: an arm may fail on a kind of unit that was not drawn."""
    if not estimate.value or not estimate.low or not estimate.high:
        return estimate
    value, unseen = estimate.value, rule_of_three_log(units, alpha)
    down = math.hypot(math.log(estimate.low / value), unseen)
    up = math.hypot(math.log(estimate.high / value), unseen)
    return Estimate(value, value * math.exp(-down), value * math.exp(up))


def slope_interval(slope: float, hc3_error: float, points: int, alpha: float = ALPHA) -> Estimate:
    """A regression's slope with its t interval, from its HC3 standard error."""
    # It has points − 2 degrees of freedom.
    half_width = t_quantile(1 - alpha / 2, points - 1) * hc3_error
    return Estimate(slope, slope - half_width, slope + half_width)


def within(scope: Scope | None, estimate: Estimate) -> Estimate:
    """The estimate, without its interval if the sample is too small to have a scope."""
    return estimate if scope else Estimate(estimate.value)


@lru_cache(maxsize=4096)
def t_quantile(quantile: float, units: float) -> float:
    """A quantile of Student's t distribution, on `units` − 1 degrees of freedom."""
    return student_t.quantile(quantile, units - 1)


def _variance_of_share(parts: Floats, wholes: Floats) -> float:
    """The variance of the ratio estimator sum(parts) ÷ sum(wholes).

    With equal wholes it is the sample variance of the units' own shares, divided by their number.
    """
    residuals = (parts - wholes * parts.sum() / wholes.sum()) / wholes.mean()
    return float(residuals.var(ddof=1)) / len(wholes)


def jackknife_replicates(spent: Floats, accepted: Floats) -> Floats | None:
    """The log of the figure with each unit left out in turn. None if there are too few units."""
    spent_by_others = spent.sum() - spent
    if np.count_nonzero(accepted) < ENOUGH_UNITS or (spent_by_others <= 0).any():
        return None
    return np.asarray(np.log(spent_by_others / (accepted.sum() - accepted)))


def jackknife_error(replicates: Floats) -> float:
    """The standard error that the replicates show."""
    return math.sqrt((len(replicates) - 1) * float(replicates.var()))


def _symmetric_in_log(value: float, log_half_width: float) -> Estimate:
    return Estimate(value, value * math.exp(-log_half_width), value * math.exp(log_half_width))
