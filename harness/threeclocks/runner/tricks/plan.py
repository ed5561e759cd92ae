"""`plan`: another model reads the workspace, and writes the plan that the main one carries out."""

from threeclocks.agent.loop import LimitReached, UnknownEnding
from threeclocks.runner.tricks.trick import READ_ONLY_TOOLS, Trick, Work
from threeclocks.spans.names import PLAN_AGENT, PLAN_OPENING
from threeclocks.spans.tracer import ActiveSpan
from threeclocks.spec.experiment import Arm
from threeclocks.spec.task import Task

SYSTEM = """\
You plan a task for an engineer who works quickly, and does best with exact steps. Read what you \
need with the tools; paths are relative to the workspace. You cannot change anything.
End with a reply that has no tool call and holds the plan: which files to change and how, what is \
easy to get wrong, and how to check the result. The engineer sees the task and the plan alone."""


class PlanTrick(Trick):
    """Has one plan made, and adds it to the first attempt's message."""

    _has_planned = False

    @staticmethod
    def applies_to(arm: Arm, task: Task) -> bool:
        return PLAN_AGENT in arm.agents

    async def work(self, message: str, attempt: ActiveSpan, go_on: Work) -> None:
        if not self._has_planned:
            self._has_planned = True
            if plan := (await self._plan(message, attempt)).strip():
                message = f"{message.rstrip()}\n\nFollow this plan:\n\n<plan>\n{plan}\n</plan>"
        await go_on(message, attempt)

    async def _plan(self, task: str, attempt: ActiveSpan) -> str:
        """The plan. It is empty if the planner reaches a limit, and the work goes on without."""
        planner = self.host.new_agent(PLAN_AGENT, SYSTEM, READ_ONLY_TOOLS)
        try:
            return await planner.work(f"{PLAN_OPENING}\n\n<task>\n{task}\n</task>", attempt)
        except UnknownEnding as ending:
            return ending.text
        except LimitReached:
            return ""
