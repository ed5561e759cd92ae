"""The Pareto frontier: the arms that no other beats on time, cost and accepted rate together."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from threeclocks.analysis.run.arm import ArmSummary
from threeclocks.store.queries.records import TrialRecord
from threeclocks.store.queries.run.counted import Group


def marked(
    arms: Sequence[ArmSummary], trials_of: Mapping[Group, Sequence[TrialRecord]]
) -> tuple[ArmSummary, ...]:
    """The arms with `unbeaten` filled in. It goes by the values, and not by their intervals.

    Figures of different tasks do not compare, so arms that differ in their tasks are not marked.
    """
    task_sets = defaultdict(set)  # the different sets of tasks at each level of concurrency
    for (_, level), trials in trials_of.items():
        if trials:
            task_sets[level].add(frozenset(trial.task for trial in trials))
    marked_arms = []
    for arm in arms:
        if len(task_sets[arm.concurrency]) == 1:
            arm = replace(arm, unbeaten=_is_unbeaten(arm, arms))
        marked_arms.append(arm)
    return tuple(marked_arms)


def _is_unbeaten(arm: ArmSummary, arms: Sequence[ArmSummary]) -> bool | None:
    """None if the arm lacks verdicts or a rival, or if what is unknown could change the answer."""
    rivals = [
        other
        for other in arms
        if other is not arm and other.concurrency == arm.concurrency and other.trials
    ]
    if not arm.trials or not rivals or arm.accepted is None:
        return None
    if arm.untimed_trials or all(other.cost_usd is None for other in arms):
        return None
    if not arm.accepted or any(_dominates(rival, arm) for rival in rivals):
        return False
    # With a cost that is only a lower bound, it cannot be said to win on cost alone.
    if arm.unpriced_calls and any(_is_as_quick_and_reliable(rival, arm) for rival in rivals):
        return None
    return True


def _is_as_quick_and_reliable(rival: ArmSummary, arm: ArmSummary) -> bool:
    time_s, rival_time_s = arm.time_per_accepted_s.value, rival.time_per_accepted_s.value
    if time_s is None or rival_time_s is None or rival_time_s > time_s:
        return False
    return (rival.accepted_rate.value or 0) >= (arm.accepted_rate.value or 0)


def _dominates(rival: ArmSummary, arm: ArmSummary) -> bool:
    """Whether the rival is better on one of the three figures, and worse on none."""
    if rival.unpriced_calls or rival.untimed_trials:  # the truth may be anything above a bound
        return False
    # In each pair, the rival is better if the first is the larger.
    pairs = (
        (arm.time_per_accepted_s, rival.time_per_accepted_s),
        (arm.cost_per_accepted_usd, rival.cost_per_accepted_usd),
        (rival.accepted_rate, arm.accepted_rate),
    )
    advantages = []
    for first, second in pairs:
        if first.value is None or second.value is None:
            return False
        advantages.append(round(first.value - second.value, 12))
    return min(advantages) >= 0 and max(advantages) > 0
