"""One trial: start a sandbox, let the agent work, and judge the work, attempt after attempt.

`worker/trial_runner.py` opens the trial's span and tears the trial down afterwards, and
`worker/outcome.py` turns an exception that is raised here into an outcome.
"""

from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass

from threeclocks.accept.judge import Judge
from threeclocks.accept.rubric.model_judge import ModelJudge
from threeclocks.agent.loop import LimitReached, UnknownEnding
from threeclocks.runner.trial.agent import GaveWay, TrialAgent, TrialSandbox
from threeclocks.runner.trial.limits import TrialLimits
from threeclocks.sandbox.protocol import Image, Sandbox
from threeclocks.spans import names
from threeclocks.spans.names import Op, Outcome
from threeclocks.spans.tracer import ActiveSpan, Attributes
from threeclocks.spec.task import Task


@dataclass
class Trial:
    """The steps of one trial, from submission to verdict."""

    task: Task
    image: Image
    judge: Judge
    model_judge: ModelJudge | None
    attempts: int
    limits: TrialLimits
    new_agent: Callable[[TrialSandbox], TrialAgent]
    spare: Sandbox | None = None  # started before the clock, for the first verdict
    agent: TrialAgent | None = None  # set once the sandbox has started

    async def start(
        self, span: ActiveSpan, cleanup: AsyncExitStack, block: Attributes
    ) -> TrialSandbox:
        """Starts the sandbox, which lasts until `cleanup` is closed. The agent prepares it.

        `block` has the trial's task, repeat and concurrency. The set-up's span gets them too,
        since the trial's own span is stored only at its end.
        """
        trial_sandbox = TrialSandbox(self.image, cleanup, on_start=self._watch)
        async with self.limits.for_setup():
            with span.child(Op.SETUP, block) as setup:
                await trial_sandbox.start()
                self.agent = self.new_agent(trial_sandbox)
                await self.agent.start(setup)
        return trial_sandbox

    async def solve(self, trial_sandbox: TrialSandbox, span: ActiveSpan) -> tuple[Outcome, str]:
        """Makes attempts until one is accepted. Returns the outcome and its reason."""
        assert self.agent
        agent, message = self.agent, self.task.instruction
        for number in range(1, self.attempts + 1):
            span.set({names.ATTEMPTS: number})
            with span.child(Op.ATTEMPT, {names.ATTEMPT: number}) as attempt:
                try:
                    cut_short = await self._work(agent, message, attempt)
                except GaveWay:
                    continue
                spare, self.spare = self.spare, None
                async with self.limits.for_verdict(self.task):
                    with attempt.child(Op.VERIFY) as verify:
                        verdict = await self.judge.verdict(
                            trial_sandbox.current, verify, trial_sandbox.cleanup, spare
                        )
                        if self.model_judge:
                            with self.limits.outside_the_clocks():
                                verdict = await self.model_judge.check(self.task, verdict, verify)
            if cut_short and verdict.accepted:
                return Outcome.ACCEPTED, f"{verdict.reason}, though {cut_short}"
            if cut_short:
                raise cut_short
            agent.judged(verdict.accepted)
            if verdict.accepted:
                return Outcome.ACCEPTED, verdict.reason
            message = verdict.feedback
        return Outcome.REJECTED, verdict.reason

    def _watch(self, sandbox: Sandbox) -> None:
        self.limits.sandbox = sandbox

    async def _work(self, agent: TrialAgent, message: str, attempt: ActiveSpan) -> Exception | None:
        """Lets the agent work. Returns what cut it short, if the work is judged all the same."""
        try:
            async with self.limits.for_agent(self.task):
                await agent.work(message, attempt)
        except UnknownEnding as ending:
            return ending
        except LimitReached as limit:
            if self.task.by_reward:  # Harbor runs a task's tests whatever stopped the agent
                return limit
            raise
        return None
