"""The seam between our agent and a trick. `builtin_agent.py` lists the tricks in their order."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol

from threeclocks.accept.judge import Judge
from threeclocks.agent.loop import Agent
from threeclocks.agent.tools import TOOLS, AgentTool
from threeclocks.runner.trial.agent import TrialSandbox
from threeclocks.spans.tracer import ActiveSpan
from threeclocks.spec.experiment import Arm, Experiment
from threeclocks.spec.task import Task

READ_ONLY_TOOLS = tuple(tool for tool in TOOLS if not tool.writes)

# Works on a message under an attempt's span, with the tricks that come after the caller.
Work = Callable[[str, ActiveSpan], Awaitable[None]]


class TrickHost(Protocol):
    """What a trick may ask of the agent that it is a part of."""

    arm: Arm
    task: Task
    experiment: Experiment
    judge: Judge
    trial_sandbox: TrialSandbox
    lead: Agent  # the one that does the task: the main agent, unless another has taken over

    def new_agent(self, name: str, system: str, tools: Sequence[AgentTool]) -> Agent:
        """An agent with the arm's model of that name, and with no trick."""

    async def replace_lead(self, name: str, attempt: ActiveSpan, *, fresh: bool) -> None:
        """Has the model of that name go on, with the same tricks and a new conversation."""


class Trick:
    """One trick in one trial. Each method is a point at which it may act, and does nothing here."""

    def __init__(self, host: TrickHost) -> None:
        self.host = host

    @staticmethod
    def applies_to(arm: Arm, task: Task) -> bool:
        """Whether the trials of this arm at this task have the trick."""
        raise NotImplementedError

    async def start(self, setup: ActiveSpan) -> None:
        """Prepares a sandbox that has just started."""

    def instructions(self) -> str:
        """What it adds to the system prompt."""
        return ""

    def tools(self, tools: Sequence[AgentTool]) -> Sequence[AgentTool]:
        """The lead's tools, given those that it has so far."""
        return tools

    async def work(self, message: str, attempt: ActiveSpan, go_on: Work) -> None:
        """Surrounds the work of an attempt."""
        await go_on(message, attempt)

    async def before_call(self, lead: Agent, span: ActiveSpan) -> None:
        """Runs before each of the lead's calls to its model."""

    def judged(self, accepted: bool) -> None:
        """Hears the verdict on an attempt."""

    async def close(self, *, trial_counts: bool) -> None:
        """Ends its open spans. The clock has stopped, and the sandbox is gone."""
