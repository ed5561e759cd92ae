"""From an experiment's design and earlier trials to its forecast."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from threeclocks.analysis.decide import detectable
from threeclocks.analysis.decide.detectable import Size, Spread
from threeclocks.analysis.decide.looks import pocock_alpha, total_alpha
from threeclocks.analysis.expected_cost import expected_cost_usd
from threeclocks.analysis.forecast.design import Design
from threeclocks.analysis.forecast.earlier import (
    Match,
    closest_matches,
    distinct,
    loosest,
    mean_seconds,
    measured_spread,
    own_matches,
    trials_in,
)
from threeclocks.analysis.forecast.results import ArmForecast, Forecast
from threeclocks.analysis.forecast.wording import about_power, about_spending, source_of
from threeclocks.analysis.stats import intervals
from threeclocks.store.queries.history import Past


def forecast(design: Design, history: Sequence[Past], of_this_run: Sequence[Past] = ()) -> Forecast:
    """What the experiment could detect, and what `history` suggests it will cost and take.

    A run that goes on is priced by its own trials where it has any, as its report prices it.
    """
    matches = {
        name: closest_matches(design, fingerprint, models, history)
        for name, (fingerprint, models) in design.arms.items()
    }
    closest = {name: matches[name] | own_matches(design, name, of_this_run) for name in matches}
    arms = tuple(_arm_forecast(design, name, by_task) for name, by_task in closest.items())
    measured = measured_spread(list(matches.values()))
    spread, size = measured or Spread(), Size(len(design.tasks), design.repeats)
    scope = intervals.scope_of(size.tasks, size.tasks * size.repeats)
    costs = [arm.cost_usd for arm in arms if arm.cost_usd is not None]
    figures = Forecast(
        scope=scope,
        spread_is_measured=measured is not None,
        cost_usd=math.fsum(costs) if len(costs) == len(arms) else None,
        seconds=_run_seconds(design, arms),
        arms=arms,
    )
    if len(arms) > 1:
        figures = _with_power(figures, design, size, spread)
    used = distinct(match.past for by_task in closest.values() for match in by_task.values())
    sentences = [
        *about_power(figures, design),
        *about_spending(figures, design, source_of(arms, used, of_this_run)),
    ]
    return replace(figures, sentences=tuple(sentences))


def _with_power(figures: Forecast, design: Design, size: Size, spread: Spread) -> Forecast:
    rule, candidates = design.rule, len(design.arms) - 1
    own_alpha = pocock_alpha(design.looks, total_alpha(design.extensions))
    alpha = pocock_alpha(design.looks, total_alpha(design.extensions, candidates))
    widest = intervals.widest_scope(figures.scope)
    figures = replace(
        figures,
        detectable_task_ratio=detectable.least_task_ratio(size, spread, widest, own_alpha),
        detectable_rate_diff=detectable.least_loss(size, spread, widest, own_alpha),
        detectable_on_these_tasks=detectable.least_ratio(size, spread, "these-tasks", alpha),
        detectable_on_tasks_like_these=detectable.least_ratio(
            size, spread, "tasks-like-these", alpha
        ),
        loss_ruled_out=detectable.least_loss(size, spread, rule.scope, alpha),
    )
    if not design.looks:
        return figures
    repeats = detectable.likely_repeats(size.tasks, design.looks, spread, rule, alpha)
    # The stored trials of a run that goes on are its first repeats, and cost nothing more.
    new_trials = sum(design.trials_of(arm) for arm in design.arms)
    one_round = size.tasks * len(design.arms) * len(design.concurrency)
    dropped = (size.repeats - repeats) * one_round
    likely_trials = max(round(new_trials - dropped), min(one_round, new_trials))
    cost_usd = figures.cost_usd and figures.cost_usd * likely_trials / new_trials
    return replace(figures, likely_trials=likely_trials, likely_cost_usd=cost_usd)


def _arm_forecast(design: Design, name: str, matches: Mapping[str, Match]) -> ArmForecast:
    if not matches:
        return ArmForecast(name, basis=None, earlier_trials=0, cost_usd=None, trial_s=None)
    per_task = [match.past for match in matches.values()]
    known_usd = {
        task: [cost_usd for past in match.past for cost_usd in past.costs_usd]
        for task, match in matches.items()
    }
    return ArmForecast(
        arm=name,
        basis=loosest(match.basis for match in matches.values()),
        earlier_trials=trials_in(distinct(per_task)),
        cost_usd=expected_cost_usd(design.trials_by_task(name), known_usd),
        trial_s=fmean(mean_seconds(history) for history in per_task),
    )


def _run_seconds(design: Design, arms: Sequence[ArmForecast]) -> float | None:
    means_s = [arm.trial_s for arm in arms if arm.trial_s is not None]
    if len(means_s) < len(arms):
        return None
    at_a_level = [design.trials_of(arm.arm) / len(design.concurrency) for arm in arms]
    trial_s = sum(trials * mean_s for trials, mean_s in zip(at_a_level, means_s, strict=True))
    # An arm that runs alone cannot have more trials at once than it has in all.
    most_at_once = max(sum(at_a_level) if design.interleaved else max(at_a_level), 1)
    return sum(trial_s / min(level, most_at_once) for level in design.concurrency)
