"""What a trial asks of its agent, whether that is ours or an external one."""

from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import Protocol

from threeclocks.models.conversation import GaveUp
from threeclocks.sandbox.protocol import Image, Sandbox
from threeclocks.spans.tracer import ActiveSpan


class CalledNoModel(Exception):
    """An agent ended without one call.

    `mistake` says how to set it up. It is given if the agent has not called a model in the whole
    run, since more trials would then show nothing more.
    """

    def __init__(self, mistake: str | None) -> None:
        super().__init__("the agent called no model")
        self.mistake = mistake


class GaveWay(Exception):
    """An attempt ends with nothing to judge, and another model is to make the next one."""


class TrialSandbox:
    """The sandbox in which a trial's agent works. A clean one may replace it.

    Each lasts until `cleanup` is closed.
    """

    def __init__(
        self,
        image: Image,
        cleanup: AsyncExitStack,
        on_start: Callable[[Sandbox], None] = lambda sandbox: None,
    ) -> None:
        self.image, self.cleanup = image, cleanup
        self._on_start = on_start
        self._sandbox: Sandbox | None = None

    @property
    def current(self) -> Sandbox:
        assert self._sandbox
        return self._sandbox

    async def start(self) -> None:
        """Starts a clean one. One that came before is stopped now, and removed with the rest."""
        if self._sandbox:
            self._sandbox.stop()
        self._sandbox = await self.cleanup.enter_async_context(self.image.start())
        self._on_start(self._sandbox)


class TrialAgent(Protocol):
    """The agent of one trial. `worker/agents.py` makes it."""

    # Whether its first request has our prompt and tools, like those that check an endpoint.
    has_standard_opening: bool

    async def start(self, setup: ActiveSpan) -> None:
        """Prepares the sandbox, which has just started."""

    async def work(self, message: str, attempt: ActiveSpan) -> None:
        """Makes one attempt. `message` is the instruction, or the last verdict's feedback."""

    def judged(self, accepted: bool) -> None:
        """Hears the verdict on the attempt that it has just made."""

    def explain(self, reason: str, *, keeps_content: bool) -> str:
        """The reason why the trial was not accepted, with whatever the agent can add to it."""

    def unraised_failure(self) -> GaveUp | None:
        """A provider's error on which the agent gave up, although `work` returned as usual."""

    async def close(self, *, trial_counts: bool) -> None:
        """Ends its open spans. The clock has stopped, and the sandbox is gone."""
