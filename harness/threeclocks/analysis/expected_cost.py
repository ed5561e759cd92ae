"""What further trials are likely to cost, for a dry run and for a report's next step alike."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

# The judge's calls are in no trial's cost, and so in no estimate.
WITHOUT_THE_JUDGE = "That leaves out what the judge costs."


def expected_cost_usd(
    new_trials: Mapping[str, int], known_usd: Mapping[str, Sequence[float]]
) -> float | None:
    """The cost of an arm's `new_trials`, from the known costs of earlier ones. Both are by task.

    A trial costs the mean of its task's. If its task has no known cost, it costs the mean of the
    other tasks. None if no cost is known at all.
    """
    means_usd = {task: fmean(costs) for task, costs in known_usd.items() if costs}
    if not means_usd:
        return None
    usual_usd = fmean(means_usd.values())
    return math.fsum(trials * means_usd.get(task, usual_usd) for task, trials in new_trials.items())
