"""A model's wait and speed, from calls of which only the whole time is known.

A call takes about `wait + output tokens / speed`. The line is Theil and Sen's, the median of the
slopes between all pairs of calls, which a few stalled calls do not move.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from threeclocks.analysis.results import Estimate
from threeclocks.analysis.stats.intervals import Floats
from threeclocks.store.ingest.logs.steps import ModelPace

_FEWEST_CALLS = 5  # with fewer, no 95% interval exists
_MOST_CALLS = 1000  # whose pairs are taken
_WIDEST = 3  # the ratio of the limits of a speed that is still worth stating
_Z_95 = 1.96


@dataclass(frozen=True, slots=True)
class FittedLine:
    wait_s: Estimate
    tokens_per_s: Estimate


def fit_line(
    output_tokens: Floats | Sequence[int], seconds: Floats | Sequence[float]
) -> FittedLine | None:
    """The wait and the speed with their intervals. None if the calls do not show them."""
    x, y = np.asarray(output_tokens, float), np.asarray(seconds, float)
    if len(x) < _FEWEST_CALLS:
        return None
    order = np.lexsort((y, x))
    sample = order[np.linspace(0, len(x) - 1, min(len(x), _MOST_CALLS)).round().astype(int)]
    runs, rises = (np.subtract.outer(axis[sample], axis[sample]) for axis in (x, y))
    slopes = rises[runs > 0] / runs[runs > 0]
    # Sen's interval, from the variance of Kendall's statistic less that of the ties.
    _, ties = np.unique(x[sample], return_counts=True)
    variance = _kendall_variance(len(sample)) - sum(map(_kendall_variance, ties.tolist()))
    limits = _around_median(slopes, variance)
    if limits is None or limits[0] <= 0 or limits[2] > _WIDEST * limits[0]:
        return None
    low, slope, high = limits

    def waits_s(of_slope: float) -> list[float]:
        """The lower limit, the median and the upper limit of the wait, at that slope."""
        residuals = y - of_slope * x
        around = _around_median(residuals, len(x)) or np.quantile(residuals, [0, 0.5, 1])
        return [max(float(wait_s), 0) for wait_s in around]

    return FittedLine(
        wait_s=Estimate(waits_s(slope)[1], min(waits_s(high)), max(waits_s(low))),
        tokens_per_s=Estimate(1 / slope, 1 / high, 1 / low),
    )


def fit_pace(output_tokens: Sequence[int], seconds: Sequence[float]) -> ModelPace | None:
    """The line without its intervals."""
    line = fit_line(output_tokens, seconds)
    if line is None or line.wait_s.value is None or line.tokens_per_s.value is None:
        return None
    return ModelPace(line.wait_s.value, line.tokens_per_s.value)


def _kendall_variance(points: int) -> float:
    return points * (points - 1) * (2 * points + 5) / 18


def _around_median(values: Floats, variance: float) -> tuple[float, float, float] | None:
    """The median between its 95% limits, given the variance of the sum of the values' signs."""
    rank = math.floor((len(values) - _Z_95 * math.sqrt(variance)) / 2 + 0.5) - 1
    if rank < 0:
        return None
    ordered = np.sort(values)
    median = (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2
    return float(ordered[rank]), float(median), float(ordered[-1 - rank])
