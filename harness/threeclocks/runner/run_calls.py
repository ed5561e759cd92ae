"""The hooks of the calls that a run makes for itself. They are in no trial and no arm."""

from contextlib import AbstractContextManager, nullcontext

from threeclocks.models.endpoint import Call, Endpoint
from threeclocks.runner.state import RunState


class RunCalls:
    """`CallHooks` that charge the run's budget, and raise Stopped if it may pay for no more."""

    def __init__(self, state: RunState, retries: int) -> None:
        self.retries = retries
        self._state = state
        self._calls = 0

    async def next_call(self) -> int:
        await self._state.permit_call()
        self._calls += 1
        return self._calls

    def called(self, endpoint: Endpoint, call: Call, cost_usd: float | None) -> None:
        self._state.charge(endpoint, call, cost_usd)

    def outside_the_clocks(self) -> AbstractContextManager[None]:
        return nullcontext()
