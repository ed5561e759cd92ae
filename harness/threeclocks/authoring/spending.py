"""The budget that the calls of a writer, a solver or a judge under test share."""

from contextlib import AbstractContextManager, nullcontext

from threeclocks.models.endpoint import Call, Endpoint
from threeclocks.spec.experiment import Limits

DEFAULT_BUDGET_USD = 10.0


class BudgetSpent(Exception):
    """The next call would take the cost past the budget."""


class Spending:
    """The `CallHooks` of calls that are made one at a time, against one budget."""

    def __init__(self, budget_usd: float) -> None:
        self.budget_usd = budget_usd
        self.retries = Limits().retries
        self.calls = 0
        self._charged_usd = 0.0  # with an estimate for each call whose cost is unknown
        self._has_unknown_cost = False
        self._next_call_usd = 0.0

    @property
    def cost_usd(self) -> float | None:
        return None if self._has_unknown_cost else self._charged_usd

    def expect(self, first_call_usd: float | None) -> None:
        """Sets what the first call of a new conversation is expected to cost."""
        self._next_call_usd = first_call_usd or 0

    async def next_call(self) -> int:
        if self._charged_usd + self._next_call_usd > self.budget_usd:
            raise BudgetSpent
        self.calls += 1
        return self.calls

    def called(self, endpoint: Endpoint, call: Call, cost_usd: float | None) -> None:
        if call.refused:
            return
        # A reply that was cut has a cost for the usage reported so far, which is a lower bound.
        if cost_usd is None or not call.stream.reply.usage_is_final:
            self._has_unknown_cost = True
            cost_usd = max(cost_usd or 0, self._next_call_usd)
        self._charged_usd += cost_usd
        # A conversation only grows, so its next call may cost as much as any before it.
        self._next_call_usd = max(self._next_call_usd, cost_usd)

    def outside_the_clocks(self) -> AbstractContextManager[None]:
        return nullcontext()
