"""The `search` tool: a second agent that reads the workspace and reports what it found."""

from collections.abc import Sequence

from threeclocks.agent.loop import LimitReached, UnknownEnding
from threeclocks.agent.tools import AgentTool, ToolContext, ToolOutput, define
from threeclocks.runner.tricks.trick import READ_ONLY_TOOLS, Trick
from threeclocks.spans.names import SEARCH_AGENT
from threeclocks.spec.experiment import Arm
from threeclocks.spec.task import Task

SYSTEM = """\
You find things in a workspace for an engineer who cannot see your work. Paths are relative to it.
Use the tools, several at once where you can, and stop as soon as you can answer. Then reply with \
no tool call: a few short findings, each as `path:line` and what stands there. Say so if you found \
nothing. Do not propose changes."""

EXPLICIT = """\
To find where something is in the workspace, or how it works, call `search` rather than looking \
with grep, glob or bash yourself. Ask independent questions in one reply: they run at once. Then \
read only the lines that it points to."""

_FINDINGS_CHARS = 8000
_TOOL = define(
    "search",
    "Have a second agent search the workspace. It gives short findings with file and line. "
    "It changes nothing, and knows only what the question says.",
    question="string: What to find, in a sentence or two.",
)


class SearchTrick(Trick):
    """Adds the tool. Each search gets an agent, and so a conversation, of its own."""

    @staticmethod
    def applies_to(arm: Arm, task: Task) -> bool:
        return arm.tricks.search_mode is not None

    def instructions(self) -> str:
        return EXPLICIT if self.host.arm.tricks.search_mode == "explicit" else ""

    def tools(self, tools: Sequence[AgentTool]) -> Sequence[AgentTool]:
        return [*tools, AgentTool(_TOOL, kind="search", writes=False, use=self._search)]

    async def _search(self, context: ToolContext, question: str) -> ToolOutput:
        if not question.strip():
            return ToolOutput("Error: `question` is empty.", is_error=True)
        searcher = self.host.new_agent(SEARCH_AGENT, SYSTEM, READ_ONLY_TOOLS)
        try:
            findings = (await searcher.work(question, context.span)).strip()
        except UnknownEnding as ending:
            findings = f"[these findings may be cut short]\n{ending.text.strip()}"
        except LimitReached as limit:
            text = f"Error: the search gave up: {limit}. Ask less at once."
            return ToolOutput(text, is_error=True)
        if len(findings) > _FINDINGS_CHARS:
            findings = findings[:_FINDINGS_CHARS] + "\n[the rest was cut]"
        return ToolOutput(findings or "[no findings]")
