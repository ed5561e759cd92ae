"""The `advisor` tool: another model reads the conversation so far, and answers a question."""

from collections.abc import Sequence

from threeclocks.agent.loop import LimitReached, UnknownEnding
from threeclocks.agent.tools import AgentTool, ToolContext, ToolOutput, define
from threeclocks.runner.tricks.trick import Trick
from threeclocks.spans.names import ADVICE_OPENING, ADVISOR_AGENT
from threeclocks.spec.experiment import Arm
from threeclocks.spec.task import Task

SYSTEM = """\
You advise an engineer who is in the middle of a task. You get a transcript of the work so far, \
and a question. You have no tools. Say briefly what to do next, and what has been overlooked."""

_TOOL = define(
    "advisor",
    "Ask a stronger model for advice. It sees all of this conversation, and changes nothing. Ask "
    "before you settle on an approach, when you are stuck, and before you finish a hard task.",
    question="string: What you want to know, in a sentence or two.",
)


class AdvisorTrick(Trick):
    """Adds the tool. Each question goes to a new conversation, with the whole transcript."""

    @staticmethod
    def applies_to(arm: Arm, task: Task) -> bool:
        return ADVISOR_AGENT in arm.agents

    def tools(self, tools: Sequence[AgentTool]) -> Sequence[AgentTool]:
        return [*tools, AgentTool(_TOOL, kind="other", writes=False, use=self._ask)]

    async def _ask(self, context: ToolContext, question: str) -> ToolOutput:
        transcript = self.host.lead.conversation.history.transcript()
        message = f"{ADVICE_OPENING}\n\n{transcript}\n\n<question>\n{question}\n</question>"
        advisor = self.host.new_agent(ADVISOR_AGENT, SYSTEM, ())
        try:
            advice = await advisor.work(message, context.span)
        except UnknownEnding as ending:
            advice = f"[this advice may be cut short]\n{ending.text}"
        except LimitReached as limit:
            return ToolOutput(f"Error: the advisor gave no answer: {limit}.", is_error=True)
        return ToolOutput(advice.strip() or "[no advice]")
