"""`context.result_chars`: a long tool result loses its middle before the model sees it."""

from collections.abc import Sequence
from dataclasses import replace

from threeclocks.agent.tools import AgentTool, ToolContext, ToolOutput
from threeclocks.runner.tricks.trick import Trick
from threeclocks.spans import names
from threeclocks.spec.experiment import Arm
from threeclocks.spec.task import Task


class CapResultsTrick(Trick):
    """Shortens each result as it comes. The history is never edited, so the cache is kept."""

    @staticmethod
    def applies_to(arm: Arm, task: Task) -> bool:
        return bool(arm.tricks.context and arm.tricks.context.result_chars)

    def tools(self, tools: Sequence[AgentTool]) -> Sequence[AgentTool]:
        context = self.host.arm.tricks.context
        assert context and context.result_chars
        return [_with_cap(tool, context.result_chars) for tool in tools]


def _with_cap(tool: AgentTool, most_chars: int) -> AgentTool:
    async def use(context: ToolContext, /, **arguments: object) -> ToolOutput:
        output = await tool.use(context, **arguments)
        if len(output.text) <= most_chars:
            return output
        text = without_middle(output.text, most_chars)
        context.span.set({names.CUT_CHARS: len(output.text) - len(text)})
        return replace(output, text=text)

    return replace(tool, use=use)


def without_middle(text: str, chars: int) -> str:
    """`text` cut down to `chars` characters. The end is kept: it often says how a command went."""
    notice = f"\n[… the middle of {len(text):,} characters was cut …]\n"
    head = (chars - len(notice)) // 2
    tail = chars - len(notice) - head
    return text[:head] + notice + text[-tail:]
