"""Holding each arm of a run to the requirements of `report --require`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from threeclocks.analysis.compare.gates import (
    Gate,
    GateCheck,
    check_estimate,
    check_unknown,
    format_estimate,
    gate_of,
)
from threeclocks.analysis.compare.requirements import Requirement
from threeclocks.analysis.grouping import grouped
from threeclocks.analysis.run.arm import ArmSummary
from threeclocks.analysis.stats import power
from threeclocks.analysis.stats.sample import Sample
from threeclocks.analysis.warnings import why_cost_is_unknown
from threeclocks.store.queries.records import TrialRecord
from threeclocks.text import count

CallClocks = Mapping[str, Mapping[str, Sequence[float]]]  # for a clock, each trial's calls


def of_arms(
    requirements: Sequence[Requirement],
    arms: Sequence[ArmSummary],
    trials: Sequence[TrialRecord],
    calls: CallClocks,
    *,
    complete: bool,
    alpha: float,
) -> Gate | None:
    """The gate that checks each requirement for each arm. `complete` is whether the run is."""
    if not arms:
        unknown = [check_unknown(requirement, "the run has no arm") for requirement in requirements]
        return gate_of(unknown, complete)
    counted = [trial for trial in trials if trial.counts]
    trials_of = grouped(counted, lambda trial: (trial.arm, trial.concurrency))
    checks = []
    for arm in arms:
        arm_trials = trials_of[arm.arm, arm.concurrency]
        for requirement in requirements:
            if not arm_trials:
                check = check_unknown(requirement, "no trial has finished")
            elif requirement.share is None:
                check = _check_figure(requirement, arm, arm_trials, alpha)
            else:
                clock = calls.get(requirement.figure)
                check = _check_percentile(requirement, requirement.share, arm_trials, clock, alpha)
            checks.append(replace(check, arm=arm.arm, concurrency=arm.concurrency))
    return gate_of(checks, complete)


def _check_figure(
    requirement: Requirement, arm: ArmSummary, trials: Sequence[TrialRecord], alpha: float
) -> GateCheck:
    """Checks the accepted rate, or the time or cost per accepted task."""
    estimate, threshold = getattr(arm, requirement.figure), requirement.threshold
    if requirement.kind == "usd" and (reason := why_cost_is_unknown(trials)):
        return check_unknown(requirement, reason)
    if requirement.kind == "seconds" and arm.untimed_trials:
        return check_unknown(requirement, f"{count(arm.untimed_trials, 'trial')} had no time")
    if estimate.value is None:
        return check_unknown(requirement, "nothing was accepted")
    sample = Sample(trials, alpha)
    if estimate.low is None or not estimate.high:
        needed = power.for_any_interval(sample)
    elif requirement.kind == "share":
        needed = power.for_wilson_interval(sample, estimate, threshold)
    else:
        nearer_limit = estimate.high if threshold > estimate.value else estimate.low
        half_width = abs(math.log(nearer_limit / estimate.value))
        gap = abs(math.log(threshold / estimate.value))
        needed = power.for_jackknife_interval(sample, half_width, gap)
    description = format_estimate(estimate, requirement.kind)
    return check_estimate(requirement, estimate, requirement.holds, description, needed)


def _check_percentile(
    requirement: Requirement,
    share: float,
    trials: Sequence[TrialRecord],
    call_times: Mapping[str, Sequence[float]] | None,
    alpha: float,
) -> GateCheck:
    """Checks a percentile of a clock, by the share of its times that meet the threshold.

    The 90th percentile meets a threshold just when 90% of the times do, and a share has an
    interval. `call_times` is given for a clock of calls, and is None for a clock of trials.
    """

    def times(trial: TrialRecord) -> Sequence[float]:
        if call_times is None:
            return [_trial_time(trial, requirement.figure)]
        return call_times.get(trial.trial_id, ())

    def times_met(trial: TrialRecord) -> int:
        return sum(map(requirement.holds, times(trial)))

    sample = Sample([trial for trial in trials if times(trial)], alpha)
    estimate = sample.share(times_met, lambda trial: len(times(trial)))
    if estimate.value is None:
        return check_unknown(requirement, "no call gave that clock")
    if estimate.low is None:
        needed = power.for_any_interval(sample)
    else:
        needed = power.for_wilson_interval(sample, estimate, share)
    total = sum(len(times(trial)) for trial in trials)
    noun = "trial" if call_times is None else "call"
    description = (
        f"{sum(map(times_met, trials)):,} of {count(total, noun)} met it: "
        f"{format_estimate(estimate, 'share')}, where {100 * share:g}% must"
    )
    return check_estimate(requirement, estimate, lambda value: value >= share, description, needed)


def _trial_time(trial: TrialRecord, clock: str) -> float:
    """A trial's seconds on a clock. It is infinite where the trial has no such time."""
    if clock in ("task_s", "agent_s") and not trial.accepted:
        return math.inf  # or an arm could meet any objective by giving up
    seconds: float | None = getattr(trial, clock.removeprefix("all_"))
    return math.inf if seconds is None or trial.untimed else seconds
