"""`files`: the arm's own files lie in the workspace while the agent works."""

from collections.abc import Sequence
from dataclasses import replace

from threeclocks.agent.tools import AgentTool, ToolContext, ToolOutput
from threeclocks.runner.arm_setup.file_watch import FileWatch
from threeclocks.runner.arm_setup.files import ArmFiles
from threeclocks.runner.tricks.trick import Trick, TrickHost, Work
from threeclocks.spans.tracer import ActiveSpan
from threeclocks.spec.experiment import Arm
from threeclocks.spec.task import Task
from threeclocks.spec.tricks.arm_tricks import AGENTS_MD


class FilesTrick(Trick):
    """Lays the arm's files, and keeps them and its MCP servers' files out of the judged work."""

    _files: ArmFiles

    def __init__(self, host: TrickHost) -> None:
        super().__init__(host)
        self._watch = FileWatch(host.arm.tricks.files)

    @staticmethod
    def applies_to(arm: Arm, task: Task) -> bool:
        return bool(arm.tricks.files) or any(server.leaves for server in arm.tricks.mcp_servers)

    async def start(self, setup: ActiveSpan) -> None:
        self._files = ArmFiles(self.host.trial_sandbox.current, self.host.arm)
        await self._files.lay()  # now, since an MCP server may be one of them

    def instructions(self) -> str:
        text = self.host.arm.tricks.agents_md
        return f"Follow the project's instructions, from {AGENTS_MD}:\n\n{text}" if text else ""

    def tools(self, tools: Sequence[AgentTool]) -> Sequence[AgentTool]:
        return [self._watched(tool) for tool in tools]

    async def work(self, message: str, attempt: ActiveSpan, go_on: Work) -> None:
        if self.host.arm.tricks.agents_md:
            self._watch.was_used = True
        try:
            async with self._files.laid():
                await go_on(message, attempt)
        finally:
            self._watch.record(attempt)

    def _watched(self, tool: AgentTool) -> AgentTool:
        async def use(context: ToolContext, /, **arguments: object) -> ToolOutput:
            self._watch.model_wrote(str(arguments))
            output = await tool.use(context, **arguments)
            self._watch.model_read(output.text)
            return output

        return replace(tool, use=use)
