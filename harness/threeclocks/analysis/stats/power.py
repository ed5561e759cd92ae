"""Power analysis: how large an experiment must be to settle a question, four times in five."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from threeclocks.analysis.results import Estimate
from threeclocks.analysis.stats import intervals
from threeclocks.analysis.stats.intervals import t_quantile
from threeclocks.analysis.stats.matchup import FigureName, Matchup
from threeclocks.analysis.stats.sample import Sample
from threeclocks.analysis.stats.sampled import POWER, Sampled
from threeclocks.spans.conditions import DecisionScope

MOST_TASKS = 2000
MOST_REPEATS = 30

IsEnough = Callable[[int], bool]  # whether the question is settled with so many units


class Needed(NamedTuple):
    """How many more tasks, or else more repeats, would do. None where no sensible number would."""

    tasks: int | None = None
    repeats: int | None = None


def for_comparison(
    matchup: Matchup, name: FigureName, scope: DecisionScope, alpha: float, *thresholds: float
) -> Needed:
    """How much more would put a figure's whole interval on its value's side of the thresholds.

    It assumes that the value itself stays as it is.
    """
    contrast = matchup.contrast(name, scope)
    if contrast.value is None or (contrast.is_ratio and not contrast.value):
        return Needed()
    if matchup.scope is None:
        return _for_any_interval(matchup.tasks, matchup.trials_each)
    if scope == "tasks-like-these" and matchup.scope != "tasks like these":
        return Needed(tasks=intervals.ENOUGH_TASKS - matchup.tasks)
    sampled = contrast.most
    if sampled is None or sampled.error is None or sampled != contrast.least:
        return Needed()
    lines = map(math.log, thresholds) if contrast.is_ratio else thresholds
    gap = min(abs(sampled.value - line) for line in lines)

    def least_to_add(grow: Callable[[float], Sampled], size: int, most: int) -> int | None:
        return least(lambda more: grow(1 + more / size).reach(alpha) < gap, most)

    if scope == "these-tasks":
        return Needed(repeats=least_to_add(sampled.grown, matchup.repeats, MOST_REPEATS))
    # More repeats average away only the part of the variance that lies within the tasks.
    variance, within = sampled.error**2, 0.0
    if matchup.has_repeats and (on_these := matchup.contrast(name, "these-tasks").most):
        within = min((on_these.error or 0) ** 2, variance)

    def with_more_repeats(factor: float) -> Sampled:
        return replace(sampled, error=math.sqrt(variance - within + within / factor))

    return Needed(
        tasks=least_to_add(sampled.grown, matchup.tasks, MOST_TASKS),
        repeats=least_to_add(with_more_repeats, matchup.repeats, MOST_REPEATS),
    )


def for_jackknife_interval(sample: Sample[Any], half_width: float, gap: float) -> Needed:
    """What one arm's figure per accepted task needs, if its log is `gap` from a line."""
    units, alpha = len(sample.units), sample.alpha
    unseen = intervals.rule_of_three_log(units, alpha)
    sampling_width = math.sqrt(max(half_width**2 - unseen**2, 0))
    standard_error = sampling_width / t_quantile(1 - alpha / 2, units)

    def is_enough(new_units: int) -> bool:
        error = standard_error * math.sqrt(units / new_units)
        new_unseen = intervals.rule_of_three_log(new_units, alpha)
        new_half_width = math.hypot(t_quantile(1 - alpha / 2, new_units) * error, new_unseen)
        return new_half_width + t_quantile(POWER, new_units) * error < gap

    return _needed(sample, is_enough)


def for_wilson_interval(sample: Sample[Any], share: Estimate, threshold: float) -> Needed:
    """What a share needs. The limits of its interval tell its effective sample size."""
    units, quantile = len(sample.units), 1 - sample.alpha / 2
    p = share.value or 0
    far_limit = (share.low if p > 0.5 else share.high) or 0
    t_squared = t_quantile(quantile, units) ** 2
    effective_size = t_squared * far_limit * (1 - far_limit) / (far_limit - p) ** 2

    def is_enough(new_units: int) -> bool:
        spread = t_quantile(quantile, new_units) * math.sqrt(threshold * (1 - threshold))
        spread += t_quantile(POWER, new_units) * math.sqrt(p * (1 - p))
        return spread / math.sqrt(effective_size * new_units / units) < abs(p - threshold)

    return _needed(sample, is_enough)


def _needed(sample: Sample[Any], is_enough: IsEnough) -> Needed:
    """The least that must be added to `sample` to make it large enough."""
    if sample.scope == "these tasks only":  # its units are blocks, so each repeat adds units
        return Needed(
            repeats=least(lambda more: is_enough(sample.size + more * sample.tasks), MOST_TASKS)
        )
    return Needed(tasks=least(lambda more: is_enough(sample.tasks + more), MOST_TASKS))


def for_any_interval(sample: Sample[Any]) -> Needed:
    """The least that would give a scope, and so intervals, to a sample that has none."""
    if sample.scope or not sample.size:
        return Needed()
    return _for_any_interval(sample.tasks, sample.size)


def _for_any_interval(tasks: int, blocks: int) -> Needed:
    return Needed(
        tasks=intervals.ENOUGH_TASKS - tasks,
        repeats=math.ceil((intervals.ENOUGH_BLOCKS - blocks) / tasks),
    )


def least(is_enough: Callable[[int], bool], most: int) -> int | None:
    """The least number from 1 to `most` that is enough, by bisection."""
    if not is_enough(most):
        return None
    too_few, enough = 0, most
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        if is_enough(middle):
            enough = middle
        else:
            too_few = middle
    # The spread is itself an estimate, so a third digit would be noise.
    return enough if enough < 100 else math.ceil(enough / 10) * 10
