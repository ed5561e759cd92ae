import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from threeclocks.analysis import units
from threeclocks.analysis.results import Distribution, Estimate
from threeclocks.analysis.stats import intervals
from threeclocks.analysis.stats.sampled import Contrast, Sampled
from threeclocks.analysis.warnings import is_same_model

T_975_4 = 2.776445  # a quantile of Student's t with four degrees of freedom


def floats(*values):
    return np.array(values, dtype=float)


def test_a_p95_needs_sixty_samples():
    assert intervals.distribution([None, 3, 1, 2]) == Distribution(3, 2, None, 3)
    assert intervals.distribution(list(range(59))).p95 is None
    assert intervals.distribution(list(range(101))) == Distribution(101, 50, 95, 100)
    assert intervals.distribution([]) == Distribution(0, None, None, None)


def test_all_accepted_is_worth_only_as_many_trials_as_there_are_tasks():
    estimate = intervals.wilson_rate(floats(3, 3, 3, 3, 3), floats(3, 3, 3, 3, 3))
    assert (estimate.value, estimate.low, estimate.high) == pytest.approx(
        (1, 5 / (5 + T_975_4**2), 1)
    )


def test_one_rejection_among_many_repeats_does_not_vouch_for_other_tasks():
    estimate = intervals.wilson_rate(floats(40, 40, 40, 40, 39), floats(40, 40, 40, 40, 40))
    assert estimate.low == pytest.approx(0.995 * 0.05 ** (1 / 5))


def test_the_jackknife_agrees_with_one_written_out():
    spent, accepted = [3.0, 5.0, 2.0, 9.0, 4.0], [2, 1, 2, 0, 2]
    logs = [math.log((23 - x) / (7 - n)) for x, n in zip(spent, accepted, strict=True)]
    error = math.sqrt(4 / 5 * sum((each - sum(logs) / 5) ** 2 for each in logs))
    estimate = intervals.jackknife_per_accepted(floats(*spent), floats(*accepted))
    down, up = (math.hypot(times * T_975_4 * error, math.log(20) / 5) for times in (1, 2))
    assert (estimate.low, estimate.value, estimate.high) == pytest.approx(
        (23 / 7 / math.exp(down), 23 / 7, 23 / 7 * math.exp(up))
    )


def test_too_few_acceptances_give_no_interval_and_none_gives_no_value():
    spent = floats(1, 1, 1, 1, 1)
    assert intervals.jackknife_per_accepted(spent, floats(1, 1, 0, 0, 0)) == Estimate(2.5)
    assert intervals.jackknife_per_accepted(spent, floats(0, 0, 0, 0, 0)) == Estimate()


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (0.7, 0.99, "better"),
        (1.01, 1.3, "worse"),
        (0.96, 1.04, "same"),
        (0.96, 0.99, "same"),
        (0.9, 1.04, "undecided"),
        (None, None, "undecided"),
        (None, 0.99, "better"),
        (None, 1.01, "undecided"),
        (1.01, None, "worse"),
        (0.97, None, "undecided"),
    ],
)
def test_a_verdict_is_about_the_whole_interval(low, high, verdict):
    least, most = (end and Sampled(math.log(end), is_log=True, error=0) for end in (low, high))
    assert Contrast(True, 0.5, least, most).difference(0.05).verdict == verdict


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4), st.floats(0, 1e6)), max_size=9))
def test_an_interval_is_finite_and_holds_its_value(tasks):
    accepted = floats(*(good for good, _, _ in tasks))
    trials = floats(*(max(good + bad, 1) for good, bad, _ in tasks))
    spent = floats(*(each for _, _, each in tasks))
    for estimate in (
        intervals.wilson_rate(accepted, trials),
        intervals.jackknife_per_accepted(spent, accepted),
        intervals.jackknife_ratio((spent, accepted), (spent[::-1], trials)),
    ):
        assert estimate.value is None or math.isfinite(estimate.value)
        assert estimate.low is None or estimate.low <= estimate.value <= estimate.high < math.inf


@pytest.mark.parametrize(
    ("spell", "value", "words"),
    [
        (units.seconds, 0.0123, "0.012 s"),
        (units.seconds, 9.996, "10.0 s"),
        (units.seconds, 1234.5, "1,234 s"),
        (units.seconds, 1e-7, "<0.001 s"),
        (units.usd, 0.000123, "$0.000123"),
        (units.usd, 12.345, "$12.35"),
        (units.usd, None, "unknown"),
        (units.percent, 0.9999, "99.9%"),
        (units.percent, 0.004, "0.4%"),
    ],
)
def test_a_figure_is_never_rounded_to_none_or_all(spell, value, words):
    assert spell(value) == words


@pytest.mark.parametrize(
    ("asked", "answered", "same"),
    [
        ("claude-sonnet-4-5", "claude-sonnet-4-5-20250929", True),
        ("claude-sonnet-4-0", "claude-sonnet-4-20250514", True),
        ("claude-3-5-haiku-latest", "claude-3-5-haiku-20241022", True),
        ("openai/GPT-4o", "gpt-4o-2024-08-06", True),
        ("gpt-4o", "gpt-4o-mini-2024-07-18", False),
        ("claude-sonnet-4", "claude-sonnet-4-5", False),
        ("gpt-4o-2024-05-13", "gpt-4o-2024-08-06", False),
    ],
)
def test_a_dated_snapshot_is_no_other_model(asked, answered, same):
    assert is_same_model(asked, answered) == same
