import asyncio

import pytest

from threeclocks.runner.worker import startup_limiter

pytestmark = pytest.mark.anyio


async def test_the_next_trial_enters_when_one_has_started_or_is_slow_to(monkeypatch):
    monkeypatch.setattr(startup_limiter, "_LONGEST_S", 3600)
    limiter = startup_limiter.StartupLimiter(1)
    leave = await limiter.enter()
    second, third = (asyncio.create_task(limiter.enter()) for _ in range(2))
    monkeypatch.setattr(startup_limiter, "_LONGEST_S", 0.01)
    await asyncio.sleep(0)
    assert not second.done()
    leave()
    leave()
    await asyncio.sleep(0)
    assert (second.done(), third.done()) == (True, False)
    await third
