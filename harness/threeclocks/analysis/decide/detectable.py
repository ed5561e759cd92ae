"""What an experiment of some size could decide, given how much its trials vary."""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist

from threeclocks.analysis.stats import intervals
from threeclocks.analysis.stats.sampled import Sampled
from threeclocks.spans.conditions import DecisionRule, DecisionScope

LIKELY_DIFFERENCE = 1.5  # the ratio for which `--until-decided` is given a likely length
# Failures also take longer, so time and verdict add up to more variance than their sum.
_TOGETHER = 1.18


@dataclass(frozen=True, slots=True)
class Spread:
    """How trials vary. The defaults are fitted to real ones: see docs/reference/statistics.md."""

    repeats: float = 0.27  # the standard deviation of log time between the repeats of one task
    effect: float = 0.44  # the same, of the difference between two arms from task to task
    tasks: float = 0.65  # the same, between tasks
    rate: float = 0.44
    flips: float = 0.06  # the variance of a task's verdict from one repeat to the next
    rate_effect: float = 0.37  # the standard deviation of the arms' rate difference between tasks


@dataclass(frozen=True, slots=True)
class Size:
    """An experiment's trials for one arm."""

    tasks: int
    repeats: int

    def has_intervals(self, scope: DecisionScope) -> bool:
        widest = intervals.scope_of(self.tasks, self.tasks * self.repeats)
        return widest is not None if scope == "these-tasks" else widest == "tasks like these"


def least_ratio(size: Size, spread: Spread, scope: DecisionScope, alpha: float) -> float | None:
    """The ratio per accepted task, nearest to 1, that would be found four times in five."""
    if not size.has_intervals(scope) or not spread.rate:
        return None
    return math.exp(-_per_accepted(size, spread, scope).reach(alpha))


def least_loss(size: Size, spread: Spread, scope: DecisionScope, alpha: float) -> float | None:
    """The least difference in accepted rate that would be found, or ruled out, as often."""
    if not size.has_intervals(scope):
        return None
    reach = _rate_difference(size, spread, scope).reach(alpha)
    return reach if reach < 1 else None


def least_task_ratio(
    size: Size, spread: Spread, scope: DecisionScope, alpha: float
) -> float | None:
    """Like `least_ratio`, for the time where both arms passed."""
    both_pass = size.tasks * (spread.rate - spread.rate_effect**2 / 2)
    if not size.has_intervals(scope) or round(both_pass) < 1:
        return None
    accepted_repeats = max(size.repeats * (1 - spread.flips / spread.rate), 1)
    if both_pass * (accepted_repeats if scope == "these-tasks" else 1) < intervals.ENOUGH_UNITS:
        return None
    passed = Size(round(both_pass), round(accepted_repeats))
    sampled = _sampled(passed, scope, spread.repeats**2, spread.effect**2, is_log=True)
    return math.exp(-replace(sampled, draws=math.inf).reach(alpha))


def likely_repeats(
    tasks: int, looks: tuple[int, ...], spread: Spread, rule: DecisionRule, alpha: float
) -> float:
    """The mean repeats until a decision, for arms that differ by LIKELY_DIFFERENCE either way.

    They are taken to be accepted equally often, so a swap must also wait for the guard.
    """

    def chance_of_clearing(sampled: Sampled, gap: float) -> float:
        margin = gap - sampled.half_width(alpha)
        return NormalDist().cdf(margin / sampled.error) if sampled.error else float(margin > 0)

    mean_repeats, before, still_going = 0.0, 0, 1.0
    for look in looks:
        mean_repeats += still_going * (look - before)
        size, before = Size(tasks, look), look
        if size.has_intervals(rule.scope) and spread.rate:
            ratio = _per_accepted(size, spread, rule.scope)
            found_ratio = chance_of_clearing(ratio, math.log(LIKELY_DIFFERENCE))
            guard = chance_of_clearing(_rate_difference(size, spread, rule.scope), rule.rate_loss)
            still_going = min(still_going, 1 - found_ratio * (1 + guard) / 2)
    return mean_repeats


def _per_accepted(size: Size, spread: Spread, scope: DecisionScope) -> Sampled:
    # Long tasks weigh more in a total, so there are in effect fewer of them.
    unevenness = math.exp(spread.tasks**2)
    within = spread.repeats**2 * unevenness + spread.flips / spread.rate**2
    between = spread.effect**2 * unevenness + (spread.rate_effect / spread.rate) ** 2
    sampled = _sampled(size, scope, _TOGETHER * within, _TOGETHER * between, is_log=True)
    return (
        replace(sampled, draws=sampled.draws * spread.rate) if scope == "these-tasks" else sampled
    )


def _rate_difference(size: Size, spread: Spread, scope: DecisionScope) -> Sampled:
    return _sampled(size, scope, spread.flips, spread.rate_effect**2, is_log=False)


def _sampled(
    size: Size, scope: DecisionScope, within: float, between: float, *, is_log: bool
) -> Sampled:
    """`within` is the variance of one arm's trial, and `between` that of a task's difference."""
    trials = size.tasks * size.repeats
    variance, degrees = 2 * within / trials, trials - size.tasks
    if scope == "tasks-like-these" or size.repeats == 1:
        variance, degrees = variance + between / size.tasks, size.tasks - 1
    draws = trials if scope == "these-tasks" else size.tasks
    return Sampled(0, is_log, math.sqrt(variance), max(degrees, 1), draws)
