"""What a forecast gives. The names of the fields are the JSON's, and are public."""

from dataclasses import dataclass
from typing import Literal

from threeclocks.analysis.results import Result, Scope

# What an arm's forecast for a task rests on, from the closest likeness to the loosest.
Basis = Literal["same set-up", "same models", "other tasks"]

BASES: dict[Basis, str] = {
    "same set-up": "the same arms and tasks",
    "same models": "the same models, with other settings or versions of the tasks",
    "other tasks": "the same models, some on other tasks, so it may be far off",
}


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
