"""A trial's time limit, on a clock that only the test moves."""

import asyncio

import pytest

from threeclocks.agent.loop import LimitReached
from threeclocks.runner.state import RunState
from threeclocks.runner.trial.limits import TrialLimits
from threeclocks.spec.experiment import Limits


class ManualLoop(asyncio.SelectorEventLoop):
    now_s = 0

    def time(self):
        return self.now_s


async def let_pass(seconds):
    asyncio.get_running_loop().now_s += seconds
    for _ in range(3):  # for a timer that is due to fire, and its cancellation to arrive
        await asyncio.sleep(0)


def test_held_time_moves_the_deadline_and_overlapping_holds_count_once():
    limits, reached = TrialLimits(RunState(1, None), Limits(seconds=5)), []

    async def trial():
        limits.start_clock()
        async with limits.for_setup():
            await let_pass(3)
            with limits.outside_the_clocks():
                await let_pass(10)
                with limits.outside_the_clocks():
                    await let_pass(10)
            await let_pass(1)
            reached.append("4 s")
            await let_pass(2)
            reached.append("6 s")

    with (
        asyncio.Runner(loop_factory=ManualLoop) as runner,
        pytest.raises(LimitReached, match="the limit of 5 s was reached"),
    ):
        runner.run(trial())
    assert (reached, limits.held_s) == (["4 s"], 20)
