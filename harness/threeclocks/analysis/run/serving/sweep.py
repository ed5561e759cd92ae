"""One task's time beside tasks per hour, at each level of concurrency."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from threeclocks.analysis import units
from threeclocks.analysis.results import Result
from threeclocks.analysis.run.arm import ArmSummary
from threeclocks.spans.names import Outcome
from threeclocks.store.queries.run.arm_sums import ArmSums
from threeclocks.store.queries.run.counted import Group

GAIN = 0.15  # more load helps if it gives this much more
_REACHED = 0.6  # a level was tested if this share of it ran at once, on average


@dataclass(frozen=True, slots=True)
class Level(Result):
    """One arm's throughput at one level of concurrency."""

    concurrency: int
    mean_running: float  # trials at once in fact: a round's load falls as it runs out
    task_s: float | None  # the median of accepted trials
    accepted_per_hour: float
    failed_trials: int  # by the provider or a limit
    failed_calls: int
    peak_memory_bytes: int | None  # of one sandbox


@dataclass(frozen=True, slots=True)
class Sweep(Result):
    """One arm at each level of concurrency, and where more load stops helping."""

    arm: str
    levels: tuple[Level, ...]
    saturates_at: int | None  # the lowest level that no higher one clearly beats
    sentence: str


def sweeps(arms: Sequence[ArmSummary], sums: Mapping[Group, ArmSums]) -> Iterator[Sweep]:
    """One for each arm that has verdicts at more than one level."""
    for name in dict.fromkeys(arm.arm for arm in arms):
        judged = [
            arm for arm in arms if arm.arm == name and arm.trials and arm.accepted is not None
        ]
        if len(judged) > 1:
            levels = tuple(_level(arm, sums[name, arm.concurrency]) for arm in judged)
            saturates_at, sentence = _conclusion(name, levels)
            yield Sweep(name, levels, saturates_at, sentence)


def _level(arm: ArmSummary, sums: ArmSums) -> Level:
    return Level(
        concurrency=arm.concurrency,
        mean_running=sums.trial_s / sums.busy_s if sums.busy_s else 0,
        task_s=arm.task_s.p50,
        accepted_per_hour=3600 * (arm.accepted or 0) / sums.busy_s if sums.busy_s else 0,
        failed_trials=arm.outcomes[Outcome.FAILED] + arm.outcomes[Outcome.LIMIT],
        failed_calls=sums.failed_calls,
        peak_memory_bytes=sums.peak_memory_bytes,
    )


def _conclusion(arm: str, levels: Sequence[Level]) -> tuple[int | None, str]:
    """The level at which the arm saturates, if the sweep shows one, and a sentence on it."""
    best = max(level.accepted_per_hour for level in levels)
    if not best:
        return None, f"{arm} got nothing accepted at any load."
    knee = next(level for level in levels if level.accepted_per_hour * (1 + GAIN) >= best)
    top = levels[-1]
    rate = f"{knee.accepted_per_hour:,.0f} accepted an hour"
    if knee is top:
        return None, f"{arm} still gains at {top.concurrency} at once, with {rate}."
    if top.mean_running < max(_REACHED * top.concurrency, knee.mean_running * (1 + GAIN)):
        return None, (
            f"{arm} ran only {units.number(top.mean_running, 1)} at once at level "
            f"{top.concurrency}, too few to tell where load stops helping. Raise 'repeats'."
        )
    return knee.concurrency, (
        f"{arm} stops gaining at {knee.concurrency} at once, with {rate}: at {top.concurrency} "
        f"it is {top.accepted_per_hour:,.0f}, and a task takes {units.seconds(top.task_s)} "
        f"against {units.seconds(knee.task_s)}."
    )
