"""The outcome of a trial that ended in an exception."""

import asyncio
from dataclasses import dataclass, replace

from threeclocks.accept.rubric.model_judge import JudgeFailed
from threeclocks.agent.loop import LimitReached, UnknownEnding
from threeclocks.models.conversation import GaveUp
from threeclocks.runner.state import RunState, Stop, Stopped, stop_for
from threeclocks.runner.trial.agent import CalledNoModel
from threeclocks.runner.trial.limits import TrialLimits
from threeclocks.sandbox.protocol import SandboxBroke, SandboxDied
from threeclocks.spans.names import Outcome


@dataclass(frozen=True)
class TrialEnding:
    """How a trial ended."""

    outcome: Outcome
    reason: str
    provider_error: GaveUp | None = None  # behind the outcome; it may turn out to be an outage


def ending_of(error: BaseException, limits: TrialLimits, state: RunState) -> TrialEnding:
    """What `error` means for its trial. It stops the run if every trial would meet it."""
    match error:
        case LimitReached():
            failing = limits.failing
            if failing and failing.failure.retryable:  # time ran out before the retries did
                return TrialEnding(Outcome.LIMIT, str(error), failing)
            return TrialEnding(Outcome.LIMIT, str(error))
        case SandboxDied():
            return TrialEnding(Outcome.LIMIT, f"the sandbox died: {error}")
        case GaveUp():
            return _ending_of_provider_error(error, state)
        case CalledNoModel() if error.mistake:
            stop = Stop("an arm's agent calls no model", error.mistake, bad_input=True)
            state.halt(stop, now=True)
            return TrialEnding(Outcome.ERROR, str(error))
        case CalledNoModel():
            return TrialEnding(Outcome.FAILED, str(error))
        case Stopped() | asyncio.CancelledError():
            return TrialEnding(Outcome.INTERRUPTED, state.interruption)
        case JudgeFailed():
            if error.cause and (lasting := stop_for(error.cause)):
                # The trials in flight may finish, and their work is kept for the judge too.
                state.halt(replace(lasting, bad_input=False))
            return TrialEnding(Outcome.ERROR, str(error))
        case SandboxBroke() | UnknownEnding():
            return TrialEnding(Outcome.ERROR, str(error))
        case _:  # a fault of ours, which must not take the other trials with it
            return TrialEnding(Outcome.ERROR, f"{type(error).__name__}: {error}")


def _ending_of_provider_error(error: GaveUp, state: RunState) -> TrialEnding:
    failure = error.failure
    if failure.by_policy:
        return TrialEnding(Outcome.FAILED, f"the provider refused the prompt ({failure.summary})")
    if failure.is_unrelated_to_prompt and (stop := state.halt_for(error)):
        return TrialEnding(Outcome.INTERRUPTED, stop.reason)
    return TrialEnding(Outcome.FAILED, f"the provider kept failing ({failure.summary})", error)
