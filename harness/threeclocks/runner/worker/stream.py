"""A stream of trials that run one after another, and what is prepared between two of them.

A verdict's commands run in a second sandbox. That is started while the stream's previous trial is
torn down, when none of the stream's clocks is running.
"""

from collections.abc import Collection, Iterator
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field

from threeclocks.runner.schedule import Round, TrialBlock, TrialSpec
from threeclocks.runner.worker.context import RunContext
from threeclocks.sandbox.protocol import Sandbox


@dataclass
class QueuedTrial:
    """A trial that has not started. Closing `cleanup` removes its sandboxes."""

    spec: TrialSpec
    cleanup: AsyncExitStack = field(default_factory=AsyncExitStack)
    spare: Sandbox | None = None  # for its first verdict


class TrialStream:
    """Takes trials from a queue that the round's other streams share."""

    def __init__(
        self, context: RunContext, queue: Iterator[TrialSpec], no_spare: Collection[TrialBlock]
    ) -> None:
        self._context, self._queue, self._no_spare = context, queue, no_spare
        self._next: QueuedTrial | None = None

    def take(self) -> QueuedTrial | None:
        """The next trial, whose `cleanup` the caller must close. None at the queue's end."""
        queued, self._next = self._next, None
        if queued is None and (spec := next(self._queue, None)):
            return QueuedTrial(spec)
        return queued

    async def prepare_next(self) -> None:
        """Claims the next trial, and starts its spare sandbox."""
        context = self._context
        self._next = queued = self.take()
        if queued is None or queued.spec.block in self._no_spare or context.run.state.stop:
            return
        judge = context.tasks[queued.spec.task.name].judge
        end_startup = await context.startup.enter()
        try:
            # If this fails, the verdict tries again, and the error then belongs to its own trial.
            with suppress(Exception):
                queued.spare = await judge.start_spare(queued.cleanup)
        finally:
            end_startup()

    async def aclose(self) -> None:
        if self._next:
            await self._next.cleanup.aclose()


def streams_of(round_: Round, context: RunContext) -> list[TrialStream]:
    """As many streams as the round has trials at once."""
    first_trials = round_.trials[: round_.concurrency]
    # No teardown comes before these trials. Those that they are paired with go without a spare
    # too, so that no arm gains on another by the order in which they run.
    no_spare = {spec.block for spec in first_trials}
    queue = iter(round_.trials)
    return [TrialStream(context, queue, no_spare) for _ in first_trials]
