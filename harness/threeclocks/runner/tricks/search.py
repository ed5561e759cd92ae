"""The `search` tool: a second agent that reads the workspace and reports what it found."""

from collections.abc import Sequence

from threeclocks.agent.loop import LimitReached, UnknownEnding
from threeclocks.agent.tools import FixedTool, Output, ToolContext, define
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
    """Each search gets an agent, and so a conversation, of its own."""

    @staticmethod
    def is_in(arm: Arm, task: Task) -> bool:
        return arm.tricks.search_mode is not None

    def instructions(self) -> str:
        return EXPLICIT if self.host.arm.tricks.search_mode == "explicit" else ""

    def tools(self, tools: Sequence[FixedTool]) -> Sequence[FixedTool]:
        return [*tools, FixedTool(_TOOL, kind="search", writes=False, use=self._search)]

    async def _search(self, context: ToolContext, question: str) -> Output:
        if not question.strip():
            return Output("Error: `question` is empty.", is_error=True)
        searcher = self.host.new_agent(SEARCH_AGENT, SYSTEM, READ_ONLY_TOOLS)
        try:
            findings = (await searcher.work(question, context.span)).strip()
        except UnknownEnding as ending:
            findings = f"[these findings may be cut short]\n{ending.text.strip()}"
        except LimitReached as limit:
            return Output(f"Error: the search gave up: {limit}. Ask less at once.", is_error=True)
        if len(findings) > _FINDINGS_CHARS:
            findings = findings[:_FINDINGS_CHARS] + "\n[the rest was cut]"
        return Output(findings or "[no findings]")
