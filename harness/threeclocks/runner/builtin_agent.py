"""Our own agent in one trial: the main loop, and the tricks that its arm adds."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from threeclocks.accept.judge import Judge
from threeclocks.agent import loop
from threeclocks.agent.loop import Agent
from threeclocks.agent.toolbox import Toolbox
from threeclocks.agent.tools import TOOLS, AgentTool
from threeclocks.models.conversation import CallHooks, CallSender, Conversation, GaveUp, new_marker
from threeclocks.models.endpoint import Endpoint
from threeclocks.runner.schedule import TrialSpec
from threeclocks.runner.trial.agent import TrialSandbox
from threeclocks.runner.tricks.advisor import AdvisorTrick
from threeclocks.runner.tricks.cap_results import CapResultsTrick
from threeclocks.runner.tricks.compact import CompactTrick
from threeclocks.runner.tricks.escalate import EscalateTrick
from threeclocks.runner.tricks.files import FilesTrick
from threeclocks.runner.tricks.keep_results import KeepResultsTrick
from threeclocks.runner.tricks.mcp_tools import McpTrick
from threeclocks.runner.tricks.plan import PlanTrick
from threeclocks.runner.tricks.review import ReviewTrick
from threeclocks.runner.tricks.search import SearchTrick
from threeclocks.runner.tricks.skills import SkillsTrick
from threeclocks.runner.tricks.trick import Trick, Work
from threeclocks.spans import names
from threeclocks.spans.tracer import ActiveSpan
from threeclocks.spec.experiment import Experiment

# Given an agent's name and its endpoint, what sends the calls of its next conversation.
NewSender = Callable[[str, Endpoint], CallSender]

# Each acts before those that follow it, and its `work` surrounds theirs. So the reviewer's diff
# holds none of the arm's files, the planner can read them, and the cap holds for every tool.
_TRICKS: tuple[type[Trick], ...] = (
    EscalateTrick,
    ReviewTrick,
    FilesTrick,
    PlanTrick,
    SkillsTrick,
    SearchTrick,
    AdvisorTrick,
    McpTrick,
    CapResultsTrick,
    CompactTrick,
    KeepResultsTrick,
)


class BuiltinAgent:
    """The `TrialAgent` of an arm that names no external agent, and its tricks' `TrickHost`."""

    lead: Agent

    def __init__(
        self,
        spec: TrialSpec,
        experiment: Experiment,
        endpoints: Mapping[str, Endpoint],
        hooks: CallHooks,
        trial_sandbox: TrialSandbox,
        judge: Judge,
        new_sender: NewSender | None = None,
    ) -> None:
        self.arm, self.task = spec.arm, spec.task
        self.experiment = experiment
        self.judge = judge
        self.trial_sandbox = trial_sandbox
        # A provider may refuse a server's tool, which the requests that check it do not offer.
        self.has_standard_opening = not self.arm.tricks.servers_at(self.task)
        self._endpoints = endpoints
        self._hooks = hooks
        self._new_sender = new_sender
        self._cache_marker = new_marker()
        self._tricks = [trick(self) for trick in _TRICKS if trick.applies_to(self.arm, self.task)]

    async def start(self, setup: ActiveSpan) -> None:
        await self._start_tricks(setup)
        self.lead = self._new_lead(names.MAIN_AGENT)

    async def work(self, message: str, attempt: ActiveSpan) -> None:
        self.lead.turns_taken = 0
        work: Work = self._lead_works
        for trick in reversed(self._tricks):
            work = partial(trick.work, go_on=work)
        await work(message, attempt)

    def judged(self, accepted: bool) -> None:
        for trick in self._tricks:
            trick.judged(accepted)

    def explain(self, reason: str, *, keeps_content: bool) -> str:
        return reason

    def unraised_failure(self) -> GaveUp | None:
        return None  # `work` raises every error on which it gives up

    async def close(self, *, trial_counts: bool) -> None:
        for trick in self._tricks:
            await trick.close(trial_counts=trial_counts)

    def new_agent(self, name: str, system: str, tools: Sequence[AgentTool]) -> Agent:
        endpoint = self._endpoints[name]
        sender = self._new_sender(name, endpoint) if self._new_sender else None
        specs = [tool.spec for tool in tools]
        conversation = Conversation(
            endpoint, self._hooks, system, specs, self._cache_marker, sender
        )
        limits, kinds = self.experiment.limits, self.experiment.tool_kinds
        toolbox = Toolbox(tools, self.trial_sandbox.current, limits.tool_seconds, kinds)
        return Agent(name, conversation, toolbox, limits.turns)

    async def replace_lead(self, name: str, attempt: ActiveSpan, *, fresh: bool) -> None:
        if fresh:
            with attempt.child(names.Op.SETUP) as setup:
                await self.trial_sandbox.start()
                await self._start_tricks(setup)
        self.lead = self._new_lead(name)

    async def _start_tricks(self, setup: ActiveSpan) -> None:
        for trick in self._tricks:
            await trick.start(setup)

    async def _lead_works(self, message: str, attempt: ActiveSpan) -> None:
        await self.lead.work(message, attempt, same_attempt=True)

    def _new_lead(self, name: str) -> Agent:
        """An agent to do the task, with the instructions and the tools that the tricks add."""
        paragraphs = [loop.SYSTEM, *(trick.instructions() for trick in self._tricks)]
        tools: Sequence[AgentTool] = TOOLS
        for trick in self._tricks:
            tools = trick.tools(tools)
        lead = self.new_agent(name, "\n".join(filter(None, paragraphs)), tools)
        lead.before_call = [trick.before_call for trick in self._tricks]
        return lead
