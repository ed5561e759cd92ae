"""Before a run: what it could detect, and what it is likely to cost and take."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, variance
from typing import Literal

from threeclocks.analysis import units
from threeclocks.analysis.decide import detectable
from threeclocks.analysis.decide.detectable import LIKELY_DIFFERENCE, Size, Spread
from threeclocks.analysis.decide.looks import pocock_alpha, total_alpha
from threeclocks.analysis.expected_cost import WITHOUT_THE_JUDGE, expected_cost_usd
from threeclocks.analysis.results import Result, Scope
from threeclocks.analysis.stats import intervals
from threeclocks.spans.conditions import DecisionRule, DecisionScope
from threeclocks.store.queries.history import Past
from threeclocks.text import count

# What an arm's forecast for a task rests on, from the closest likeness to the loosest.
Basis = Literal["same set-up", "same models", "other tasks"]

_BASES: dict[Basis, str] = {
    "same set-up": "the same arms and tasks",
    "same models": "the same models, with other settings or versions of the tasks",
    "other tasks": "the same models, some on other tasks, so it may be far off",
}
_ENOUGH_REPEATED = 10  # degrees of freedom, to take the spread from earlier runs
_NEAR_ENOUGH = 0.1  # of `rate_loss`: the forecast of the guard is no more exact than this


@dataclass(frozen=True, slots=True)
class ArmForecast(Result):
    """The forecast for all of an arm's trials. `basis` is the loosest of its tasks'."""

    arm: str
    basis: Basis | None
    earlier_trials: int
    cost_usd: float | None
    trial_s: float | None  # the mean


@dataclass(frozen=True, slots=True)
class Forecast(Result):
    """What `run --dry-run` foresees.

    The detectable differences are between two arms at one concurrency, found four times in five.
    """

    scope: Scope | None
    spread_is_measured: bool
    cost_usd: float | None  # of the trials that it would run, or with --until-decided at most
    seconds: float | None
    arms: tuple[ArmForecast, ...]
    detectable_task_ratio: float | None = None  # in `scope`
    detectable_rate_diff: float | None = None  # in `scope`
    detectable_on_these_tasks: float | None = None  # the ratio of time or cost per accepted task
    detectable_on_tasks_like_these: float | None = None
    loss_ruled_out: float | None = None  # of accepted rate, between arms that are equally good
    likely_trials: int | None = None  # with --until-decided
    likely_cost_usd: float | None = None
    sentences: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Design:
    """What a forecast needs to know of an experiment."""

    tasks: Mapping[str, str]  # the fingerprint of each
    arms: Mapping[str, tuple[str, tuple[str, ...]]]  # the fingerprint and the models of each
    repeats: int
    concurrency: Sequence[int]
    limits_fingerprint: str | None = None
    has_judge: bool = False
    budget_usd: float | None = None
    interleaved: bool = True
    rule: DecisionRule = field(default_factory=DecisionRule)
    looks: tuple[int, ...] = ()
    extensions: int = 0
    # For a run that goes on: each arm's trials still to run for each task, and what it has spent.
    new_trials: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    spent_usd: float = 0

    def trials_by_task(self, arm: str) -> Mapping[str, int]:
        if self.new_trials:
            return self.new_trials.get(arm, {})
        return dict.fromkeys(self.tasks, self.repeats * len(self.concurrency))

    def trials_of(self, arm: str) -> int:
        return sum(self.trials_by_task(arm).values())


@dataclass(frozen=True, slots=True)
class _Match:
    """The earlier trials that stand for one task of one arm."""

    basis: Basis
    past: list[Past]


def forecast(design: Design, history: Sequence[Past], of_this_run: Sequence[Past] = ()) -> Forecast:
    """What the experiment could detect, and what `history` suggests it will cost and take.

    A run that goes on is priced by its own trials where it has any, as its report prices it.
    """
    matches = {
        name: _matches(design, fingerprint, models, history)
        for name, (fingerprint, models) in design.arms.items()
    }
    closest = {name: matches[name] | _own_matches(design, name, of_this_run) for name in matches}
    arms = tuple(_arm_forecast(design, name, by_task) for name, by_task in closest.items())
    measured = _measured_spread(list(matches.values()))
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
    used = _distinct(match.past for by_task in closest.values() for match in by_task.values())
    sentences = [
        *_about_power(figures, design),
        *_about_spending(figures, design, _source(arms, used, of_this_run)),
    ]
    return replace(figures, sentences=tuple(sentences))


def _with_power(figures: Forecast, design: Design, size: Size, spread: Spread) -> Forecast:
    rule, candidates = design.rule, len(design.arms) - 1
    own_alpha = pocock_alpha(design.looks, total_alpha(design.extensions))
    alpha = pocock_alpha(design.looks, total_alpha(design.extensions, candidates))
    widest: DecisionScope = "these-tasks"
    if figures.scope == "tasks like these":
        widest = "tasks-like-these"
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
    dropped = (size.repeats - repeats) * size.tasks * len(design.arms) * len(design.concurrency)
    one_round = min(size.tasks * len(design.arms) * len(design.concurrency), new_trials)
    likely_trials = max(round(new_trials - dropped), one_round)
    cost_usd = figures.cost_usd and figures.cost_usd * likely_trials / new_trials
    return replace(figures, likely_trials=likely_trials, likely_cost_usd=cost_usd)


def _matches(
    design: Design, fingerprint: str, models: Sequence[str], history: Sequence[Past]
) -> dict[str, _Match]:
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
            matches[task] = _Match("same set-up", same_limits)
        elif same_task or by_name[task]:
            matches[task] = _Match("same models", same_task or by_name[task])
        elif same_arm or same_models:
            matches[task] = _Match("other tasks", same_arm or same_models)
    return matches


def _own_matches(design: Design, arm: str, of_this_run: Sequence[Past]) -> dict[str, _Match]:
    """For each task that has not changed, the trials that the arm has in the run that goes on."""
    matches: dict[str, _Match] = {}
    for past in of_this_run:
        if past.arm == arm and past.task_fingerprint == design.tasks.get(past.task):
            matches.setdefault(past.task, _Match("same set-up", [])).past.append(past)
    return matches


def _arm_forecast(design: Design, name: str, matches: Mapping[str, _Match]) -> ArmForecast:
    if not matches:
        return ArmForecast(name, basis=None, earlier_trials=0, cost_usd=None, trial_s=None)
    per_task = [match.past for match in matches.values()]
    known_usd = {
        task: [cost_usd for past in match.past for cost_usd in past.costs_usd]
        for task, match in matches.items()
    }
    return ArmForecast(
        arm=name,
        basis=_loosest(match.basis for match in matches.values()),
        earlier_trials=_trials(_distinct(per_task)),
        cost_usd=expected_cost_usd(design.trials_by_task(name), known_usd),
        trial_s=fmean(_mean_seconds(history) for history in per_task),
    )


def _mean_seconds(history: Sequence[Past]) -> float:
    return sum(past.seconds for past in history) / _trials(history)


def _trials(history: Sequence[Past]) -> int:
    return sum(past.trials for past in history)


def _accepted(history: Sequence[Past]) -> int:
    return sum(past.accepted for past in history)


def _distinct(histories: Iterable[Sequence[Past]]) -> list[Past]:
    """Each record once, though it may stand for several tasks or arms."""
    return list({id(past): past for history in histories for past in history}.values())


def _loosest(bases: Iterable[Basis]) -> Basis:
    return max(bases, key=list(_BASES).index)


def _run_seconds(design: Design, arms: Sequence[ArmForecast]) -> float | None:
    means_s = [arm.trial_s for arm in arms if arm.trial_s is not None]
    if len(means_s) < len(arms):
        return None
    at_a_level = [design.trials_of(arm.arm) / len(design.concurrency) for arm in arms]
    trial_s = sum(trials * mean_s for trials, mean_s in zip(at_a_level, means_s, strict=True))
    # An arm that runs alone cannot have more trials at once than it has in all.
    most_at_once = max(sum(at_a_level) if design.interleaved else max(at_a_level), 1)
    return sum(trial_s / min(level, most_at_once) for level in design.concurrency)


def _measured_spread(matches_by_arm: Sequence[Mapping[str, _Match]]) -> Spread | None:
    """The spread of earlier trials of these very tasks, if there are enough of them."""
    arms = [
        {task: match.past for task, match in matches.items() if match.basis != "other tasks"}
        for matches in matches_by_arm
    ]
    history = _distinct(of_task for arm in arms for of_task in arm.values())
    degrees_of_freedom = sum(max(past.accepted - 1, 0) for past in history)
    if degrees_of_freedom < _ENOUGH_REPEATED or not all(arms):
        return None
    pooled_variance = sum(past.sum_of_squares for past in history) / degrees_of_freedom
    rate = _accepted(history) / _trials(history)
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


def _about_power(figures: Forecast, design: Design) -> Iterator[str]:
    if len(figures.arms) < 2:
        return
    if figures.scope is None:
        yield (
            f"It is too small to tell two arms apart: that takes {intervals.ENOUGH_TASKS} tasks, "
            f"or {intervals.ENOUGH_BLOCKS} trials for each arm."
        )
        return
    if figures.detectable_on_these_tasks is None:
        yield "It is unlikely to decide anything, since no earlier trial of these was accepted."
        return
    less = units.percent(1 - figures.detectable_on_these_tasks)
    sentence = (
        f"On these tasks, it could detect about {less} less {design.rule.goal} per accepted task"
    )
    if like_these := figures.detectable_on_tasks_like_these:
        sentence += f", and on tasks like these about {units.percent(1 - like_these)} less"
    source, assumed = "The spread is that of earlier runs.", Spread()
    if not figures.spread_is_measured:
        source = (
            f"That assumes trials like those of a public benchmark: {units.percent(assumed.rate)} "
            f"accepted, and repeats whose times vary by about {units.percent(assumed.repeats)}."
        )
    yield f"{sentence}. {source}"
    if design.extensions and not figures.spread_is_measured:
        return  # the run's own report has advised on the guard, from its own verdicts
    if (figures.loss_ruled_out or 1) > design.rule.rate_loss * (1 + _NEAR_ENOUGH):
        more = "repeats or tasks" if design.rule.scope == "these-tasks" else "tasks"
        yield (
            f"A swap must also rule out a loss of {100 * design.rule.rate_loss:g} points of "
            "accepted rate. If the arms are accepted equally often, that will probably take more "
            f"{more}, or a larger `rate_loss` in [decide]."
        )


def _source(arms: Sequence[ArmForecast], used: Sequence[Past], of_this_run: Sequence[Past]) -> str:
    """The trials that the cost and the length rest on, in words."""
    trials, runs = _trials(used), {past.run_id for past in used}
    basis = _loosest(arm.basis or "other tasks" for arm in arms)
    if basis == "same set-up" and runs == {past.run_id for past in of_this_run}:
        return f"{count(trials, 'trial')} of this run"
    return f"{count(trials, 'earlier trial')}, in {count(len(runs), 'run')}, of {_BASES[basis]}"


def _about_spending(figures: Forecast, design: Design, source: str) -> Iterator[str]:
    most = sum(design.trials_of(arm) for arm in design.arms)
    if len(design.looks) == 1:
        yield f"It looks at the results once, at the end, so it runs all {count(most, 'trial')}."
    elif figures.likely_trials == most:
        yield (
            f"Even if the arms differ {LIKELY_DIFFERENCE:g}-fold, it is likely to run all "
            f"{count(most, 'trial')}{_in_brackets(figures.cost_usd)}, and may end undecided."
        )
    elif figures.likely_trials is not None:
        likely_cost = _in_brackets(figures.likely_cost_usd)
        yield (
            f"If the arms differ {LIKELY_DIFFERENCE:g}-fold, it is likely to be decided after "
            f"about {count(figures.likely_trials, 'trial')}{likely_cost}. If they are close, it "
            f"runs all {most:,}{_in_brackets(figures.cost_usd)}."
        )
    if figures.seconds is None:
        new = ", ".join(arm.arm for arm in figures.arms if arm.basis is None)
        yield f"Its cost and length are unknown: the database has no earlier trial of {new}."
        return
    cost = "an unknown sum" if figures.cost_usd is None else f"about {units.usd(figures.cost_usd)}"
    subject = "Run to its end, it" if design.looks else "It"
    yield (
        f"{subject} is likely to cost {cost} and take about {_length(figures.seconds)}, once its "
        f"images exist. That is from {source}."
    )
    if design.has_judge and figures.cost_usd is not None:
        yield WITHOUT_THE_JUDGE
    budget_usd = design.budget_usd
    if figures.cost_usd and budget_usd and design.spent_usd + figures.cost_usd > budget_usd:
        yield f"The budget of ${budget_usd:g} would stop it before its end."


def _in_brackets(cost_usd: float | None) -> str:
    return "" if cost_usd is None else f" (about {units.usd(cost_usd)})"


def _length(seconds: float) -> str:
    if seconds < 120:
        return f"{math.ceil(seconds)} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"
