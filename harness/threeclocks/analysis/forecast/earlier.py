"""The earlier trials that stand for an experiment's own, and how much they varied."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, variance

from threeclocks.analysis.decide.detectable import Spread
from threeclocks.analysis.forecast.design import Design
from threeclocks.analysis.forecast.results import BASES, Basis
from threeclocks.analysis.stats import intervals
from threeclocks.store.queries.history import Past

_ENOUGH_REPEATED = 10  # degrees of freedom, to take the spread from earlier runs


@dataclass(frozen=True, slots=True)
class Match:
    """The earlier trials that stand for one task of one arm."""

    basis: Basis
    past: list[Past]


def closest_matches(
    design: Design, fingerprint: str, models: Sequence[str], history: Sequence[Past]
) -> dict[str, Match]:
    """For each task, the earlier trials that are most like this arm's. It is empty if none are."""
    same_arm = [past for past in history if past.arm_fingerprint == fingerprint]
    same_models = [past for past in history if past.models == models]
    by_fingerprint, by_name = defaultdict(list), defaultdict(list)
    for past in same_arm:
        by_fingerprint[past.task, past.task_fingerprint].append(past)
    for past in same_models:
        by_name[past.task].append(past)
    matches = {}
    for task, task_fingerprint in design.tasks.items():
        same_task = by_fingerprint[task, task_fingerprint]
        same_limits = [
            past for past in same_task if past.limits_fingerprint == design.limits_fingerprint
        ]
        if same_limits:
            matches[task] = Match("same set-up", same_limits)
        elif same_task or by_name[task]:
            matches[task] = Match("same models", same_task or by_name[task])
        elif same_arm or same_models:
            matches[task] = Match("other tasks", same_arm or same_models)
    return matches


def own_matches(design: Design, arm: str, of_this_run: Sequence[Past]) -> dict[str, Match]:
    """For each task that has not changed, the trials that the arm has in the run that goes on."""
    matches: dict[str, Match] = {}
    for past in of_this_run:
        if past.arm == arm and past.task_fingerprint == design.tasks.get(past.task):
            matches.setdefault(past.task, Match("same set-up", [])).past.append(past)
    return matches


def mean_seconds(history: Sequence[Past]) -> float:
    return sum(past.seconds for past in history) / trials_in(history)


def trials_in(history: Sequence[Past]) -> int:
    return sum(past.trials for past in history)


def _accepted(history: Sequence[Past]) -> int:
    return sum(past.accepted for past in history)


def distinct(histories: Iterable[Sequence[Past]]) -> list[Past]:
    """Each record once, though it may stand for several tasks or arms."""
    return list({id(past): past for history in histories for past in history}.values())


def loosest(bases: Iterable[Basis]) -> Basis:
    return max(bases, key=list(BASES).index)


def measured_spread(matches_by_arm: Sequence[Mapping[str, Match]]) -> Spread | None:
    """The spread of earlier trials of these very tasks, if there are enough of them."""
    arms = [
        {task: match.past for task, match in matches.items() if match.basis != "other tasks"}
        for matches in matches_by_arm
    ]
    history = distinct(of_task for arm in arms for of_task in arm.values())
    degrees_of_freedom = sum(max(past.accepted - 1, 0) for past in history)
    if degrees_of_freedom < _ENOUGH_REPEATED or not all(arms):
        return None
    pooled_variance = sum(past.sum_of_squares for past in history) / degrees_of_freedom
    rate = _accepted(history) / trials_in(history)
    flips = sum(past.accepted * (1 - past.accepted / past.trials) for past in history)
    flips /= sum(past.trials - 1 for past in history)
    spread = Spread(
        repeats=math.sqrt(pooled_variance),
        rate=rate,
        flips=flips,
        # Arms can differ in their verdicts only as far as the tasks' rates vary at all.
        rate_effect=min(Spread().rate_effect, math.sqrt(2 * max(rate * (1 - rate) - flips, 0))),
    )
    effects = [_effect_spread(arms[0], other, pooled_variance) for other in arms[1:]]
    if known := [effect for effect in effects if effect is not None]:
        return replace(spread, effect=max(known))
    return spread


def _effect_spread(
    base: Mapping[str, list[Past]], other: Mapping[str, list[Past]], repeat_variance: float
) -> float | None:
    """How much the arms' log ratio varies between tasks, beyond the noise of their repeats."""
    log_ratios, noise = [], []
    for task in sorted(base.keys() & other.keys()):
        base_accepted, other_accepted = _accepted(base[task]), _accepted(other[task])
        if base_accepted and other_accepted:
            log_ratios.append(_mean_log_s(other[task]) - _mean_log_s(base[task]))
            noise.append(repeat_variance * (1 / base_accepted + 1 / other_accepted))
    if len(log_ratios) < intervals.ENOUGH_TASKS:
        return None
    return math.sqrt(max(variance(log_ratios) - fmean(noise), 0))


def _mean_log_s(history: Sequence[Past]) -> float:
    return sum((past.mean_log_s or 0) * past.accepted for past in history) / _accepted(history)
