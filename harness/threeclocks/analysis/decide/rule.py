"""The rule: swap, keep or undecided, from the goal's figure with the accepted rate as a guard."""

from collections.abc import Mapping
from typing import Literal

from threeclocks.analysis.results import Difference
from threeclocks.analysis.stats.matchup import FigureName, Matchup
from threeclocks.spans.conditions import DecisionRule, DecisionScope, Goal

DecisionVerdict = Literal["swap", "keep", "undecided"]

GOAL_FIGURES: Mapping[Goal, FigureName] = {
    "time": "time_per_accepted_ratio",
    "cost": "cost_per_accepted_ratio",
}
OTHER_GOAL: Mapping[Goal, Goal] = {"time": "cost", "cost": "time"}
OTHER_SCOPE: Mapping[DecisionScope, DecisionScope] = {
    "these-tasks": "tasks-like-these",
    "tasks-like-these": "these-tasks",
}


def verdict_of(ratio: Difference, rate_diff: Difference, rate_loss: float) -> DecisionVerdict:
    """Swap if the ratio is better and a larger loss is ruled out. Keep if either is refuted."""
    if ratio.verdict in ("worse", "same") or loses_too_many(rate_diff, rate_loss):
        return "keep"
    if ratio.verdict == "better" and rate_diff.low is not None and rate_diff.low >= -rate_loss:
        return "swap"
    return "undecided"


def loses_too_many(rate_diff: Difference, rate_loss: float) -> bool:
    """Whether the loss of accepted rate is shown to be larger than the rule allows."""
    return rate_diff.high is not None and rate_diff.high < -rate_loss


def judged(matchup: Matchup, rule: DecisionRule, alpha: float) -> DecisionVerdict:
    """The verdict on these trials, in the rule's scope."""
    ratio = matchup.contrast(GOAL_FIGURES[rule.goal], rule.scope)
    rate_diff = matchup.contrast("accepted_rate_diff", rule.scope)
    return verdict_of(ratio.difference(alpha), rate_diff.difference(alpha), rule.rate_loss)
