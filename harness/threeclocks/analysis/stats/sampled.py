"""An estimate with its sampling error, from which the interval at any confidence level follows."""

import math
from dataclasses import dataclass, replace
from typing import Self

from threeclocks.analysis.results import Difference
from threeclocks.analysis.stats.intervals import (
    MARGIN,
    rule_of_three,
    rule_of_three_log,
    t_quantile,
)

POWER = 0.8  # advice on size aims to settle a question four times in five
_LARGEST_LOG = 700


@dataclass(frozen=True, slots=True)
class Sampled:
    """The natural log of a ratio, or a difference of two shares. Without `error`, no interval."""

    value: float
    is_log: bool
    error: float | None = None  # the standard error
    degrees: float = math.inf  # of freedom
    draws: float = math.inf  # that may all have missed a failure: see `half_width`

    def half_width(self, alpha: float) -> float:
        """Student's t interval, but never narrower than the rule of three allows.

        Trials that happen to agree have no spread, and yet the next one may fail.
        """
        if self.error is None:
            return math.inf
        unseen = rule_of_three_log if self.is_log else rule_of_three
        by_spread = t_quantile(1 - alpha / 2, self.degrees + 1) * self.error
        return max(by_spread, unseen(self.draws, alpha))

    def reach(self, alpha: float) -> float:
        """How far the truth must lie from a threshold for the interval to clear it, by POWER."""
        return self.half_width(alpha) + t_quantile(POWER, self.degrees + 1) * (self.error or 0)

    def grown(self, factor: float) -> Self:
        """What `factor` times as many independent draws would give, if the value holds."""
        return replace(
            self,
            error=None if self.error is None else self.error / math.sqrt(factor),
            degrees=self.degrees * factor,
            draws=self.draws * factor,
        )


@dataclass(frozen=True, slots=True)
class Contrast:
    """One figure of a candidate against its base, where some times or costs may be unknown.

    `least` takes each unknown at the end that makes the figure smallest, and `most` at the other.
    Either is None where nothing bounds the figure on that side.
    """

    is_ratio: bool  # of which less is better. Otherwise it is a difference of rates.
    value: float | None = None  # None unless all is known
    least: Sampled | None = None
    most: Sampled | None = None

    def limits(self, alpha: float, *, with_power: bool = False) -> tuple[float, float]:
        """The ends of the interval, as a ratio or a difference. An open end is infinite."""
        width = Sampled.reach if with_power else Sampled.half_width
        low, high = -math.inf, math.inf
        if self.least and self.least.error is not None:
            low = self.least.value - width(self.least, alpha)
            low = _exp(low) if self.is_ratio else max(low, -1.0)
        if self.most and self.most.error is not None:
            high = self.most.value + width(self.most, alpha)
            high = _exp(high) if self.is_ratio else min(high, 1.0)
        return low, high

    def difference(self, alpha: float, *, with_power: bool = False) -> Difference:
        """The figure, its interval, and what the interval shows."""
        low, high = self.limits(alpha, with_power=with_power)
        no_difference = 1 if self.is_ratio else 0
        figure = Difference(_tidy(self.value), _tidy(low), _tidy(high))
        if no_difference - MARGIN <= low and high <= no_difference + MARGIN:
            return replace(figure, verdict="same")
        if low <= no_difference <= high:
            return figure
        is_less = high < no_difference
        return replace(figure, verdict="better" if is_less == self.is_ratio else "worse")

    def grown(self, factor: float) -> Self:
        return replace(
            self,
            least=self.least and self.least.grown(factor),
            most=self.most and self.most.grown(factor),
        )


def _exp(log: float) -> float:
    """A handful of trials can give a limit that no float holds."""
    return math.exp(log) if log < _LARGEST_LOG else math.inf


def _tidy(number: float | None) -> float | None:
    """None for an open end. Rounding makes an exact ratio of 4 read 4 after its logarithm."""
    return None if number is None or math.isinf(number) else round(number, 12)
