"""A forecast in sentences."""

import math
from collections.abc import Iterator, Sequence

from threeclocks.analysis import units
from threeclocks.analysis.decide.detectable import LIKELY_DIFFERENCE, Spread
from threeclocks.analysis.expected_cost import WITHOUT_THE_JUDGE
from threeclocks.analysis.forecast.design import Design
from threeclocks.analysis.forecast.earlier import (
    loosest,
    trials_in,
)
from threeclocks.analysis.forecast.results import BASES, ArmForecast, Forecast
from threeclocks.analysis.stats import intervals
from threeclocks.store.queries.history import Past
from threeclocks.text import count

_NEAR_ENOUGH = 0.1  # of `rate_loss`: the forecast of the guard is no more exact than this


def about_power(figures: Forecast, design: Design) -> Iterator[str]:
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


def source_of(
    arms: Sequence[ArmForecast], used: Sequence[Past], of_this_run: Sequence[Past]
) -> str:
    """The trials that the cost and the length rest on, in words."""
    trials, runs = trials_in(used), {past.run_id for past in used}
    basis = loosest(arm.basis or "other tasks" for arm in arms)
    if basis == "same set-up" and runs == {past.run_id for past in of_this_run}:
        return f"{count(trials, 'trial')} of this run"
    return f"{count(trials, 'earlier trial')}, in {count(len(runs), 'run')}, of {BASES[basis]}"


def about_spending(figures: Forecast, design: Design, source: str) -> Iterator[str]:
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
