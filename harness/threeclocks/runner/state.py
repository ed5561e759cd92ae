"""What the trials of one run share: what it has spent, and whether it must stop."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Protocol

from threeclocks.models.chat_span import estimate_usd, is_unpriced
from threeclocks.models.conversation import GaveUp
from threeclocks.models.endpoint import Call, Endpoint
from threeclocks.runner.schedule import TrialSpec
from threeclocks.spans.names import Outcome

_MOST_ERRORS_IN_A_ROW = 5


class Stopped(Exception):
    """The run is stopping, so this trial may pay for no more calls."""


@dataclass(frozen=True)
class Stop:
    """Why a run ends before all its trials are done."""

    reason: str  # is stored, so it holds none of a provider's words
    detail: str = ""  # is only shown
    bad_input: bool = False  # the user must correct the experiment


INTERRUPTED = Stop("it was interrupted")


@dataclass(frozen=True)
class Finished:
    """A trial that has ended, for the run's count and its progress line."""

    spec: TrialSpec
    trial_id: str
    outcome: Outcome
    reason: str
    task_s: float


class DriverLink(Protocol):
    """How a cluster's node waits for the driver, which keeps the run's total and its journal."""

    async def total_is_current(self) -> None: ...

    async def spans_are_written(self) -> None: ...


@dataclass
class RunState:
    """A run's counts, its spending and its reason to stop."""

    planned: int
    budget_usd: float | None
    done: int = 0  # trials with an outcome that counts for their arm
    accepted: int = 0
    spent_usd: float = 0
    estimated_usd: float = 0  # on top of that, for unpriced calls: only the budget counts it
    unpriced_calls: int = 0
    stop: Stop | None = None
    abandon: asyncio.Event = field(default_factory=asyncio.Event)  # cancels the trials in flight
    driver: DriverLink | None = None  # only on a cluster's node
    _errors_in_a_row: int = 0

    @property
    def charged_usd(self) -> float:
        """What counts against the budget."""
        return self.spent_usd + self.estimated_usd

    @property
    def interruption(self) -> str:
        """The reason to store with a trial that the run's end cut short."""
        return self.stop.reason if self.stop else "the run was stopped"

    def halt(self, stop: Stop, *, now: bool = False) -> Stop:
        """Lets no new trial or call start. `now` also cancels those in flight.

        The first reason stands, and is returned.
        """
        if self.stop is None:
            self.stop = stop
        if now:
            self.abandon.set()
        return self.stop

    def halt_for(self, error: GaveUp) -> Stop | None:
        """Stops the run, if a provider's error calls for that."""
        stop = stop_for(error)
        if stop is None:
            return None
        return self.halt(stop, now=stop.bad_input)

    async def run_until_abandoned(self, work: Coroutine[Any, Any, None]) -> None:
        """Runs `work`, and cancels it if the run is abandoned or this task is cancelled.

        Either way it waits for `work` to clean up, so that every trial that began is written.
        """
        working = asyncio.create_task(work)
        abandoned = asyncio.create_task(self.abandon.wait())
        try:
            await asyncio.wait((working, abandoned), return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            self.halt(INTERRUPTED)
            raise
        finally:
            abandoned.cancel()
            working.cancel()
            with suppress(asyncio.CancelledError):
                await working

    async def permit_call(self) -> None:
        """Raises Stopped if the run may pay for no more calls."""
        if self.driver and self.budget_usd is not None:
            await self.driver.total_is_current()
        if not self.may_spend():
            raise Stopped

    def may_spend(self) -> bool:
        """Whether new work may start. It stops the run once the budget is spent."""
        if self.budget_usd is not None and self.charged_usd >= self.budget_usd:
            hint = "To go on, give a larger one with --budget-usd."
            if self.estimated_usd:
                estimate = dollars(float(f"{self.estimated_usd:.3g}"))
                hint = (
                    f"That counts an estimate of {estimate} for calls that ended before their "
                    f"usage came. {hint}"
                )
            self.halt(Stop(f"the budget of {dollars(self.budget_usd)} is spent", hint))
        return self.stop is None

    def charge(self, endpoint: Endpoint, call: Call, cost_usd: float | None) -> None:
        """Adds a call's cost, or an estimate of it, to what the run has spent."""
        known_usd = cost_usd or 0
        self.spent_usd += known_usd
        if is_unpriced(endpoint.model, call, cost_usd):
            self.unpriced_calls += 1
            self.estimated_usd += max((estimate_usd(call) or 0) - known_usd, 0)
            if call.ok and cost_usd is None and self.budget_usd is not None:
                name = call.stream.reply.model or endpoint.model.name
                reason = f"a call to {name} had no cost, so the budget cannot be kept"
                self.halt(Stop(reason, "Give the arm a price, or remove limits.budget_usd."))
        elif call.ok and cost_usd:
            endpoint.last_cost_usd = cost_usd

    def count(self, trial: Finished) -> None:
        """Counts a trial. It stops the run if the harness keeps breaking."""
        if trial.outcome.counts:
            self.done += 1
        if trial.outcome is Outcome.ACCEPTED:
            self.accepted += 1
        if trial.outcome is not Outcome.ERROR:
            self._errors_in_a_row = 0
            return
        self._errors_in_a_row += 1
        if self._errors_in_a_row >= _MOST_ERRORS_IN_A_ROW:
            self.halt(Stop(f"{self._errors_in_a_row} trials in a row broke", trial.reason))


def dollars(amount_usd: float) -> str:
    """An amount with its cents, and with more digits only if it has them: $0.50, $0.001."""
    whole, _, fraction = f"{amount_usd:,.10f}".partition(".")
    return f"${whole}.{fraction.rstrip('0').ljust(2, '0')}"


def stop_for(error: GaveUp) -> Stop | None:
    """The stop that a provider's error calls for, if any. It does not ask if that is an outage."""
    failure, model = error.failure, error.endpoint.model
    if failure.by_policy:
        return None
    if failure.kind == "connect" and error.endpoint.has_answered:
        return Stop(f"{model.name} stays down", str(failure))
    if failure.kind == "quota":
        return Stop(f"the account for {model.name} is empty", str(failure))
    if failure.kind == "over_limit":
        detail = f"No wait would let it through, so raise the account's limit. {failure}"
        return Stop(f"one request is larger than the rate limit for {model.name}", detail)
    return _stop_for_wrong_setting(error)


def _stop_for_wrong_setting(error: GaveUp) -> Stop | None:
    """A stop that names the key to correct, if the error points at one."""
    failure, model = error.failure, error.endpoint.model

    def stop(where: str, reason: str, hint: str) -> Stop:
        detail = f"{where}: {reason} ({failure}). {hint}"
        return Stop(f"{reason} for {model.name}", detail, bad_input=True)

    if failure.kind == "key":
        key = "api_key_command" if model.table.api_key_command else "api_key_env"
        source = f"${model.api_key_env}" if model.api_key_env else f"'{key}'"
        return stop(f"{model.where}.{key}", "the key was refused", f"Check {source}.")
    if failure.kind == "model":
        hint = "Check its name, and 'base_url'."
        return stop(f"{model.where}.model", "the model was not found", hint)
    if error.endpoint.has_answered:
        return None
    if failure.kind == "request":
        return stop(model.where, "the first request was refused", "Check the arm's settings.")
    hint = f"Check that {model.base_url or model.name} is right and that it is up."
    if failure.kind == "connect":
        return stop(f"{model.where}.base_url", "the endpoint cannot be reached", hint)
    if failure.kind == "not_a_stream":
        return stop(f"{model.where}.base_url", "the endpoint does not stream", hint)
    return None
