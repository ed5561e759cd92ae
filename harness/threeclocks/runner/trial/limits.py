"""One trial's time limit, and the hooks through which it numbers and pays for its calls."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager

from threeclocks.agent.loop import LimitReached
from threeclocks.models.conversation import GaveUp
from threeclocks.models.endpoint import Call, Endpoint
from threeclocks.runner.state import RunState
from threeclocks.sandbox.protocol import Sandbox
from threeclocks.spec.experiment import Limits
from threeclocks.spec.task import Task

_AROUND_HARBOR_TESTS_S = 300  # for taking the diff, and for placing the tests


class TrialLimits:
    """The `CallHooks` of a trial, and a time limit for each of its steps.

    A step that runs out of time raises LimitReached. Time that is held, as for the user's own rate
    limit, moves the deadline back.
    """

    def __init__(self, state: RunState, limits: Limits) -> None:
        self.retries = limits.retries
        self.sandbox: Sandbox | None = None
        self.simulated = False
        self.held_s = 0.0
        self.failing: GaveUp | None = None  # if the last call that ran to its end failed
        self.last_failed: dict[Endpoint, Call] = {}
        self.answered_ns: dict[Endpoint, int] = {}  # when the last answered request was sent
        self._state = state
        self._trial_limit_s = limits.seconds
        self._calls = 0
        self._began_s = 0.0
        self._deadline: asyncio.Timeout | None = None
        self._allowed_s = limits.seconds  # from the trial's start, not counting held time
        self._open_holds = 0
        self._held_since_s = 0.0

    async def next_call(self) -> int:
        await self._state.permit_call()
        if self.sandbox:
            self.sandbox.check_alive()
        self._calls += 1
        return self._calls

    def called(self, endpoint: Endpoint, call: Call, cost_usd: float | None) -> None:
        if call.simulated:
            self.simulated = True
        self._state.charge(endpoint, call, cost_usd)
        if not call.cancelled:
            self.failing = GaveUp(endpoint, call.failure) if call.failure else None
        if call.failure:
            self.last_failed[endpoint] = call
        if call.ok:
            self.answered_ns[endpoint] = call.stamps.sent_ns or 0

    @contextmanager
    def outside_the_clocks(self) -> Iterator[None]:
        """Pauses the time limit. Holds that overlap are counted once."""
        if self._open_holds == 0:
            self._held_since_s = _now_s()
        self._open_holds += 1
        self._set_deadline()
        try:
            yield
        finally:
            self._open_holds -= 1
            if self._open_holds == 0:
                self.held_s += _now_s() - self._held_since_s
            self._set_deadline()

    def start_clock(self) -> None:
        self._began_s = _now_s()

    def for_setup(self) -> AbstractAsyncContextManager[None]:
        """What is left of the trial's limit."""
        return self._trial_limit()

    def for_agent(self, task: Task) -> AbstractAsyncContextManager[None]:
        """The trial's limit, or the task's own for its agent where that ends sooner."""
        own_s = task.harbor.agent.timeout_sec
        if own_s is not None and self._spent_s() + own_s < self._trial_limit_s:
            return self._step_limit(own_s, "the task's limit")
        return self._trial_limit()

    def for_verdict(self, task: Task) -> AbstractAsyncContextManager[None]:
        """The trial's limit. A Harbor task's tests get their own, however little of it is left."""
        if task.by_reward:
            own_s = task.harbor.verifier.timeout_sec + _AROUND_HARBOR_TESTS_S
            return self._step_limit(own_s, "the verdict's limit")
        return self._trial_limit()

    def _trial_limit(self) -> AbstractAsyncContextManager[None]:
        return self._until(self._trial_limit_s, time_limit_reason(self._trial_limit_s))

    def _step_limit(self, seconds: float, name: str) -> AbstractAsyncContextManager[None]:
        return self._until(self._spent_s() + seconds, time_limit_reason(seconds, name))

    def _spent_s(self) -> float:
        return _now_s() - self._began_s - self.held_s

    @asynccontextmanager
    async def _until(self, allowed_s: float, reason: str) -> AsyncIterator[None]:
        deadline = asyncio.timeout(None)
        try:
            async with deadline:
                self._deadline, self._allowed_s = deadline, allowed_s
                self._set_deadline()
                yield
        except TimeoutError:
            if deadline.expired():
                raise LimitReached(reason) from None
            raise
        finally:
            self._deadline = None

    def _set_deadline(self) -> None:
        if self._deadline is None or self._deadline.expired():
            return
        if self._open_holds:
            self._deadline.reschedule(None)
        else:
            self._deadline.reschedule(self._began_s + self._allowed_s + self.held_s)


def time_limit_reason(seconds: float, name: str = "the limit") -> str:
    """The reason that is stored with a trial that ran out of time."""
    return f"{name} of {seconds:g} s was reached"


def _now_s() -> float:
    return asyncio.get_running_loop().time()
