import math

import pytest
from scipy.stats import norm

from tests.analysis.records import trial
from threeclocks.analysis.stats import power
from threeclocks.analysis.stats.sample import Sample


# A run that was extended, or looked at more than once, has intervals at a stricter level.
@pytest.mark.parametrize("alpha", [0.05, 0.01])
def test_the_tasks_that_an_accepted_rate_needs_are_the_textbooks_at_the_runs_own_level(alpha):
    rate, threshold, tasks = 0.7, 0.6, 100
    outcomes = ["accepted"] * 70 + ["rejected"] * 30
    sample = Sample([trial(f"t{n}", outcome=outcome) for n, outcome in enumerate(outcomes)], alpha)
    estimate = sample.share(lambda record: record.accepted, lambda record: 1)
    spread = norm.ppf(1 - alpha / 2) * math.sqrt(threshold * (1 - threshold))
    spread += norm.ppf(0.8) * math.sqrt(rate * (1 - rate))
    more = power.for_wilson_interval(sample, estimate, threshold).tasks
    assert tasks + more == pytest.approx((spread / (rate - threshold)) ** 2, rel=0.05)
