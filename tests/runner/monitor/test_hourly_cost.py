import pytest

from threeclocks.runner.monitor.hourly_cost import HourlyCostMeter


def test_an_hourly_price_is_shared_among_the_trials_of_the_moment():
    times = iter(second * 10**9 for second in (0, 100, 110, 130, 170))
    hardware = HourlyCostMeter(3600, lambda: next(times))
    with hardware.in_use() as long, hardware.in_use() as short:
        pass
    assert (long.usd, short.usd) == (pytest.approx(10 + 10 + 40), pytest.approx(10))
