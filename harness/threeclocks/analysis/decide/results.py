"""What deciding gives. The names of the fields are the JSON's, and are public."""

from dataclasses import dataclass
from typing import Literal

from threeclocks.analysis.decide.rule import DecisionVerdict
from threeclocks.analysis.results import Difference, Result
from threeclocks.spans.conditions import DecisionScope, Goal

Reason = Literal[
    # to swap
    "better",
    # to keep
    "worse",
    "same",
    "fails-more",
    # to be undecided
    "no-common-task",
    "nothing-accepted",
    "missing-trials",
    "too-few",
    "rate-in-doubt",
    "unknown-figure",
    "too-close",
]


@dataclass(frozen=True, slots=True)
class Decision(Result):
    """Swap, keep or undecided, with the figures that it rests on, at its own confidence level."""

    verdict: DecisionVerdict
    goal: Goal
    scope: DecisionScope
    sentence: str
    claim: str  # how `sentence` begins, without its figures
    reason: Reason
    rate_loss: float
    confidence: float
    ratio: Difference  # of the goal's figure per accepted task
    rate_diff: Difference
    other_goal_ratio: Difference  # cost if the goal is time, and time if it is cost
    other_scope_verdict: DecisionVerdict
    other_scope_ratio: Difference
    ratio_without_checks: Difference | None  # only where they are a large part of the time
    missing_trials: int  # of the two arms
    more_repeats: int | None  # that would probably decide it, on these tasks
    more_tasks: int | None  # the same, for tasks like these


@dataclass(frozen=True, slots=True)
class Choice(Result):
    """What to do, given all the candidates at one level of concurrency."""

    concurrency: int
    verdict: DecisionVerdict
    arm: str  # the best swap, the base if it is kept, or else the most promising candidate
    model: str | None
    sentence: str


@dataclass(frozen=True, slots=True)
class NextStep(Result):
    """The one thing that would turn an undecided or unfinished result into a decision."""

    sentence: str
    command: tuple[str, ...] | None  # the arguments of `threeclocks`, without --db
    trials: int | None = None
    cost_usd: float | None = None  # an estimate, from the trials so far
