"""Our quantiles of Student's t against SciPy's."""

import math

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.special import stdtrit

from threeclocks.analysis.stats import student_t


@settings(max_examples=max(500, settings().max_examples))
@given(
    probability=st.floats(1e-6, 1 - 1e-6),
    degrees=st.floats(0.2, 40) | st.floats(40, 2000) | st.floats(2000, 1e9),
)
@example(0.975, 1)
@example(0.5, 3)
@example(1 - 1e-6, 999.9)
@example(1 - 1e-6, 1000)
@example(0.975, math.inf)
def test_a_quantile_is_scipys(probability, degrees):
    expected = stdtrit(degrees, probability)
    assert student_t.quantile(probability, degrees) == pytest.approx(expected, rel=1e-7, abs=1e-7)


@pytest.mark.parametrize("degrees", [0, -1, math.nan])
def test_without_degrees_of_freedom_there_is_no_quantile(degrees):
    assert math.isnan(student_t.quantile(0.975, degrees))
